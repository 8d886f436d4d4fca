/*
 * Runs a command under a seccomp filter, as a container runtime does.
 * usage: refuse ERRNO|kill CALL[,CALL...] COMMAND [ARG...]
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "probe.h"

#define CALL(name) { #name, SYS_##name }

static const struct {
	const char *name;
	unsigned number;
} calls[] = {
	CALL(io_uring_setup), CALL(io_uring_enter), CALL(close_range),	    CALL(madvise),
	CALL(memfd_create),   CALL(mincore),	    CALL(process_vm_readv), CALL(clone),
	CALL(fallocate),      CALL(statx),
};

int main(int argc, char **argv)
{
	struct sock_filter steps[32] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	struct sock_fprog program = { 1, steps };

	CHECK(argc > 3);

	unsigned action = strcmp(argv[1], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS
						       : SECCOMP_RET_ERRNO | atoi(argv[1]);

	for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
		if (!strstr(argv[2], calls[i].name))
			continue;
		steps[program.len++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i].number, 0, 1);
		steps[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, action);
	}
	CHECK(program.len > 1);
	steps[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	execvp(argv[3], argv + 3);
	CHECK(false);
}
