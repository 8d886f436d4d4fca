/* Starting the command, and leaving as it did. */
#include "report/child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report/say.h"
#include "report/sidecar.h"

struct inheritance take_over_process(void)
{
	struct inheritance inheritance;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &inheritance.blocked);
	/* While SIGCHLD is ignored, the kernel discards exit statuses. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inheritance.on_child);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)open("/", O_PATH | O_CLOEXEC);
	return inheritance;
}

void give_back_process(const struct inheritance *inheritance)
{
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
}

__attribute__((noreturn)) static void become(char **command, const struct inheritance *inheritance,
					     int socket)
{
	int error;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* End of file here means that the launcher died before that took effect. */
	if (recv(socket, &error, sizeof(error), 0) <= 0)
		_exit(EXIT_OWN_ERROR);
	give_back_process(inheritance);
	execvp(command[0], command);
	error = errno;
	send(socket, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(EXIT_CANNOT_RUN);
}

struct child child_fork(char **command, const struct inheritance *inheritance)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return (struct child){ -1, -1 };

	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		become(command, inheritance, ends[1]);
	}
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	return (struct child){ pid, ends[0] };
}

int child_release(const struct child *child)
{
	int error = 0;

	send(child->socket, &error, sizeof(error), MSG_NOSIGNAL);
	if (recv(child->socket, &error, sizeof(error), 0) != sizeof(error))
		error = 0;
	close(child->socket);
	return error;
}

int explain_exec_failure(const char *command, int error)
{
	warn("cannot run %s: %s.", command, strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Regular files stay: closing one would release a POSIX lock that was taken for the job. */
static void drop_if_inherited_stream(int fd, void *unused)
{
	struct stat info;

	(void)unused;
	if (fd == STDERR_FILENO || fcntl(fd, F_GETFD) != 0 || fstat(fd, &info) != 0 ||
	    S_ISREG(info.st_mode))
		return;
	close(fd);
}

void drop_inherited_streams(void)
{
	for_each_descriptor(drop_if_inherited_stream, NULL);
}

void suffer(int signal)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, signal);
	sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	kill(getpid(), signal);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigprocmask(SIG_BLOCK, &only, NULL);
}

void exit_as(int wait_status)
{
	if (WIFEXITED(wait_status))
		_exit(WEXITSTATUS(wait_status));
	/* Our core would overwrite the job's. A core handler ignores the limit, but not the flag.
	 */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	prctl(PR_SET_DUMPABLE, 0);
	suffer(WTERMSIG(wait_status));
	/* PID 1 cannot kill itself. */
	_exit(128 + WTERMSIG(wait_status));
}
