/* dunnage explain: the long form of each finding. */
#include <string.h>

#include "base/text.h"
#include "report/cli.h"
#include "report/commands.h"
#include "report/say.h"

static const struct explanation {
	const char *id;
	const char *title;
	const char *happens;
	const char *evidence;
	const char *fix;
	const char *confirm;
} explanations[] = {
	{
		"cpu-clamped",
		"the job was shown only the CPUs that it can use",
		"A CPU quota limits a container's time, not its view: the job sees every CPU of "
		"the host, and each library starts a thread for each. The threads use up the "
		"quota early in every period, and then all of them stand still. dunnage answers "
		"with the quota, rounded down, so that pools come out at the right size. The "
		"threads may still run on any CPU.",
		"A library asked for the number of CPUs, or for its affinity, and was given fewer "
		"than the real call returned. The report names who asked. With --cpus N it also "
		"names the thread variables that were lowered.",
		"None is needed. --cpus N shows another number, and --cpus off the real one. To do "
		"without dunnage, give the job whole CPUs in place of a quota.\n"
		"Docker: --cpuset-cpus in place of --cpus.\n"
		"Kubernetes: remove resources.limits.cpu, or ask for whole CPUs on a node with "
		"the static CPU manager.\n"
		"Slurm: --cpus-per-task.",
		"Compare nproc with dunnage nproc. The quota is in /sys/fs/cgroup/cpu.max, or with "
		"cgroup v1 in /sys/fs/cgroup/cpu/cpu.cfs_quota_us.",
	},
	{
		"cpu-throttled",
		"the job kept running out of its CPU quota",
		"When a cgroup has used its quota, the kernel stops all of its threads until the "
		"next period, usually 100 ms after the last. Average CPU use looks low, while "
		"steps stall and GPUs wait.",
		"The launcher reads cpu.stat of the cgroup that sets the quota, from the job's "
		"start. It reports throttling in at least 25% of at least 10 periods, for at least "
		"10% of their time: since the start, or within five minutes. The kernel sums that "
		"time over CPUs, and counts every process in the cgroup, not only the job's.",
		"It depends on the cause.\n"
		"thread-variable: a variable such as OMP_NUM_THREADS exceeds the quota. Lower it, "
		"or let --cpus N do so.\n"
		"shared-by-ranks: each rank takes the whole quota for its own. Use --cpus "
		"per-rank.\n"
		"not-clamped: --cpus or --observe left more CPUs in view. Use --cpus auto.\n"
		"quota-too-small: run fewer workers, or raise the quota: --cpus or --cpuset-cpus "
		"in Docker, resources.limits.cpu in Kubernetes, --cpus-per-task in Slurm.",
		"Watch nr_throttled rise against nr_periods in /sys/fs/cgroup/cpu.stat, or with "
		"cgroup v1 in /sys/fs/cgroup/cpu/cpu.stat.",
	},
	{
		"read-direct",
		"large cold reads went around the page cache",
		"A checkpoint that is read once fills the page cache, counts against the memory "
		"limit, and evicts the data that the job will read again. dunnage reads it by "
		"O_DIRECT, and the job gets the same bytes.",
		"A read of 8 MiB or more, in a file of 256 MiB or more, found its range uncached, "
		"with no other rank on the node. And the file was larger than half of the free "
		"memory, or was on a fast local device and had not been read lately. With --reads "
		"direct it is enough that the range is uncached. The rate is that of one reading "
		"thread.",
		"None is needed. A file that is read again goes back to the page cache by itself. "
		"--reads off keeps every file there from the first read.",
		"After the job, fincore FILE shows how little of the file is cached.",
	},
	{
		"read-huge-pages",
		"large reads filled huge pages",
		"Most of the time that it takes to load a cached checkpoint goes to faulting in "
		"fresh memory, 4 KiB at a time. dunnage faults it in 2 MiB at a time.",
		"A read of 8 MiB or more from a regular file was about to fill memory that the job "
		"had never touched.",
		"None is needed. --huge-pages off turns it off.",
		"While the job runs, see AnonHugePages in /proc/PID/smaps_rollup.",
	},
	{
		"read-streamed",
		"pages were dropped from the cache behind their reader",
		"A file that is larger than memory cannot stay cached, but on its way through the "
		"page cache it evicts everything else. dunnage drops each part once it has been "
		"read, unless that part was cached before.",
		"A thread read steadily through a file of 32 MiB or more, which was larger than "
		"the "
		"free memory, with no other rank on the node. With --reads direct any such stream "
		"counts.",
		"None is needed. --reads off turns it off.",
		"While the job runs, fincore FILE stays at a few MiB.",
	},
	{
		"read-prefetched",
		"mapped files were read ahead of their use",
		"A mapped checkpoint is loaded one page fault after another, and each waits for "
		"the "
		"storage. With --prefetch, dunnage asks for the whole file as soon as it is "
		"mapped.",
		"The job mapped 32 MiB or more of a file that was not all cached. At most half of "
		"the free memory is used for the mappings that exist at one time.",
		"None is needed. If some did not fit, raise the memory limit.",
		"Soon after the file is mapped, fincore FILE shows it cached.",
	},
	{
		"write-flushed",
		"a large file was written out as it grew",
		"The kernel lets a checkpoint pile up unwritten, and then keeps it cached. Both "
		"count against the memory limit. With --flush-writes SIZE, dunnage waits for the "
		"device after every SIZE, and drops what has been written.",
		"A thread wrote steadily through more than SIZE of one file. The seconds are those "
		"spent waiting for the device.",
		"None is needed. The job still needs fsync to be sure of its data.",
		"While the job writes, watch file_dirty in /sys/fs/cgroup/memory.stat, or Dirty in "
		"/proc/meminfo.",
	},
	{
		"read-buffered",
		"a large file was left to the page cache",
		"Direct I/O costs every reader a pass over the device, and the page cache costs "
		"one in all. So a file of 256 MiB or more stays buffered unless it seems to be "
		"read "
		"only once.",
		"The cause is that of the largest file, and file_causes gives each one's.\n"
		"cached: more than a quarter of the range was in memory already.\n"
		"read-before: somebody read it in the last day, or this job did.\n"
		"shared-by-ranks: the node has other ranks.\n"
		"no-history: its atime does not follow reads, as on a noatime or read-only mount.\n"
		"slow-device: direct reads came at under 500 MiB/s.\n"
		"filesystem: it is in memory, on FUSE or ZFS, or on a network.\n"
		"small-reads: it was read in pieces of under 8 MiB.\n"
		"mapped: it was mapped, not read.\n"
		"direct-failed: O_DIRECT was refused or failed, or the job held a write lease.",
		"Usually none is needed. If the file is read only once, use --reads direct. If it "
		"is "
		"mapped and loads slowly, use --prefetch.",
		"fincore FILE shows how much is cached, and stat FILE when it was last read.",
	},
	{
		"io-uring-blocked",
		"io_uring is not allowed here",
		"The default seccomp profiles of recent Docker, containerd and Podman refuse "
		"io_uring, a host can turn it off, and kernels before 5.1 lack it. dunnage makes "
		"the same direct reads with pread on four threads.",
		"Setting up or entering a ring failed with EPERM, EACCES or ENOSYS.",
		"Usually none is needed. To allow it, add io_uring_setup and io_uring_enter to the "
		"seccomp profile, or set the host's kernel.io_uring_disabled to 0. Under a filter "
		"that kills where others refuse, use --io-uring off.",
		"grep Seccomp /proc/self/status shows 2 under a filter. Also see sysctl "
		"kernel.io_uring_disabled.",
	},
	{
		"unseen",
		"there is something that dunnage could not look at",
		"dunnage does not call fine what it could not see. The job itself is unharmed, but "
		"may not have been tuned.",
		"The cause says what it was.\n"
		"cgroup: the files that hold the CPU quota are unreadable or malformed, or no "
		"mount shows them.\n"
		"static, setuid: no library can be preloaded into the command. It still gets "
		"GOMAXPROCS, and other programs that it starts may be tuned.\n"
		"other-user: the command changed its user, and only the launcher's can open the "
		"record.\n"
		"other-quota: part of the job ran in a cgroup whose throttling the launcher did "
		"not read.\n"
		"record-full: the record had no room for some events.\n"
		"no-record: neither a folder nor memory could hold a record for the job to write "
		"to.",
		"For an unknown quota, give the number with --cpus N. For a static program, set "
		"its own thread option. Change the user or the cgroup before starting dunnage, not "
		"after.",
		"cat /proc/self/cgroup, and grep cgroup /proc/self/mountinfo. For a program, file "
		"PROGRAM.",
	},
};

#define WIDTH 78

/* Wraps at spaces. A newline in the text starts a new line. */
static void print_section(const char *heading, const char *text)
{
	size_t column = 0;

	printf("\n%s\n", heading);
	while (*text) {
		size_t length = strcspn(text, " \n");

		if (column && column + 1 + length > WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += (size_t)printf("%s%.*s", column ? " " : "  ", (int)length, text);
		text += length;
		if (*text != ' ') {
			putchar('\n');
			column = 0;
		}
		text += *text != '\0';
	}
}

static void print_explanation(const struct explanation *explanation)
{
	printf("%s: %s\n", explanation->id, explanation->title);
	print_section("What happens", explanation->happens);
	print_section("How dunnage knows", explanation->evidence);
	print_section("The fix", explanation->fix);
	print_section("To confirm it", explanation->confirm);
}

int explain_command(int argc, char **argv)
{
	char buffer[1024];
	struct text ids = TEXT_ON(buffer);

	if (argc > 2)
		die("explain takes one finding's id, or none for the list.");
	if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
		print_help();
		return 0;
	}
	for (size_t i = 0; i < COUNT_OF(explanations); i++) {
		if (argc == 1) {
			printf("%-18s%s\n", explanations[i].id, explanations[i].title);
		} else if (equals_ignoring_case(argv[1], explanations[i].id)) {
			print_explanation(&explanations[i]);
			return 0;
		}
		text_addf(&ids, "%s%s", i ? ", " : "", explanations[i].id);
	}
	if (argc == 2)
		die("\"%s\" is not a finding: use one of %s.", argv[1], ids.data);
	return 0;
}
