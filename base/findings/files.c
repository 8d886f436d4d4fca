/* The rules for read-direct and io-uring-blocked. */
#include "base/findings/finding.h"

static bool judge_direct(const struct facts *facts, struct finding *finding)
{
	const struct read_facts *reads = &facts->reads;
	uint64_t bytes = reads->io_uring_bytes + reads->pread_bytes;
	struct text summary = TEXT_ON(finding->summary);

	if (!bytes)
		return false;
	finding->severity = reads->was_changed ? SEVERITY_FIXED : SEVERITY_NOTE;
	finding->qualifies_verdict = true;
	text_add(&summary, reads->was_changed ? "read " : "would have read ");
	text_add_size(&summary, bytes);
	text_add(&summary, " by O_DIRECT");
	add_whole(finding, "count", reads->count);
	add_whole(finding, "bytes", bytes);
	if (reads->was_changed) {
		const char *engine = !reads->pread_bytes      ? "io_uring"
				     : !reads->io_uring_bytes ? "pread"
							      : "io_uring and pread";

		text_addf(&summary, " through %s", engine);
		add_thousandths(finding, "seconds", reads->ns / NS_PER_MS);
		add_name(finding, "engine", engine);
	}
	text_add(&summary, ", sparing the page cache");
	add_names(finding, "files", &reads->files);
	return true;
}

static bool judge_blocked(const struct facts *facts, struct finding *finding)
{
	const struct read_facts *reads = &facts->reads;
	struct text summary = TEXT_ON(finding->summary);

	if (!reads->blocked_count)
		return false;
	finding->severity = SEVERITY_NOTE;
	switch (reads->blocked_by) {
	case BLOCKED_BY_SECCOMP:
		finding->cause = "seccomp";
		text_add(&summary, "a seccomp filter refuses io_uring");
		set_fix(finding, PLATFORM_DOCKER,
			"--security-opt seccomp=FILE, with a profile that allows io_uring_setup "
			"and io_uring_enter");
		set_fix(finding, PLATFORM_KUBERNETES,
			"a securityContext.seccompProfile of type Localhost that allows "
			"io_uring_setup and io_uring_enter");
		break;
	case BLOCKED_BY_SYSCTL:
		finding->cause = "sysctl";
		text_add(&summary, "the host's kernel.io_uring_disabled refuses io_uring");
		for (int platform = PLATFORM_DOCKER; platform < PLATFORMS; platform++)
			set_fix(finding, platform,
				"on the host: sysctl kernel.io_uring_disabled=0");
		break;
	case BLOCKED_BY_KERNEL:
		finding->cause = "kernel";
		text_add(&summary, "this kernel has no io_uring");
		break;
	default:
		text_add(&summary, "io_uring was refused");
	}
	text_add(&summary, ", so direct reads used pread");
	add_whole(finding, "count", reads->blocked_count);
	add_whole(finding, "errno", reads->blocked_errno);
	return true;
}

const struct rule read_direct_rule = {
	"read-direct",
	"reads",
	KIND(EVENT_READ_IO_URING) | KIND(EVENT_READ_PREAD),
	judge_direct,
};

const struct rule io_uring_blocked_rule = {
	"io-uring-blocked",
	"reads",
	KIND(EVENT_IO_URING_BLOCKED),
	judge_blocked,
};
