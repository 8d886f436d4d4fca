/* What the host and the cgroups leave for the page cache. */
#include "base/memory_headroom.h"

#include "tree.h"

#define V1                                                              \
	"/proc/self/cgroup", "4:memory:/a/b\n", "/proc/self/mountinfo", \
		"3 2 0:2 / /cg rw - cgroup cgroup rw,memory\n"
#define V2                                                        \
	"/proc/self/cgroup", "0::/a/b\n", "/proc/self/mountinfo", \
		"3 2 0:2 / /cg rw - cgroup2 cgroup2 rw\n"
#define HOST "/proc/meminfo", "MemFree:  1 kB\nMemAvailable:     100 kB\n"

/* Takes pairs of path and content. */
static uint64_t headroom_with(const char *const *files)
{
	char root[] = "/tmp/dunnage-layout-XXXXXX";

	assert_non_null(mkdtemp(root));
	for (; *files; files += 2)
		put(root, files[0], files[1]);

	uint64_t headroom = memory_headroom_read(root);

	remove_tree(root);
	return headroom;
}

#define HEADROOM(...) headroom_with((const char *const[]){ __VA_ARGS__, NULL })

TEST(test_without_a_limit_it_is_the_hosts)
{
	assert_int_equal(HEADROOM(HOST), 102400);
	assert_int_equal(HEADROOM(HOST, V2, "/cg/a/b/memory.max", "max\n"), 102400);
	assert_int_equal(
		HEADROOM(HOST, V1, "/cg/a/b/memory.limit_in_bytes", "9223372036854771712\n"),
		102400);
	assert_int_equal(HEADROOM(HOST, V2, "/cg/a/b/memory.max", "999999\n"), 102400);
}

TEST(test_cache_counts_as_free_and_shared_memory_does_not)
{
	assert_int_equal(HEADROOM(HOST, V2, "/cg/a/b/memory.max", "9000\n",
				  "/cg/a/b/memory.current", "8000\n", "/cg/a/b/memory.stat",
				  "file 7000\nshmem 4000\ninactive_file 1000\nactive_file 2000\n"),
			 4000);
	assert_int_equal(
		HEADROOM(HOST, V1, "/cg/a/b/memory.limit_in_bytes", "9000\n",
			 "/cg/a/b/memory.usage_in_bytes", "8000\n", "/cg/a/b/memory.stat",
			 "active_file 1\ntotal_inactive_file 1000\ntotal_active_file 2000\n"),
		4000);
}

TEST(test_the_least_of_ancestors_and_of_high_counts)
{
	assert_int_equal(HEADROOM(HOST, V2, "/cg/a/b/memory.max", "9000\n", "/cg/a/memory.max",
				  "max\n", "/cg/a/memory.high", "5000\n"),
			 5000);
}

TEST(test_usage_beyond_the_limit_leaves_none)
{
	assert_int_equal(HEADROOM(HOST, V2, "/cg/a/b/memory.high", "9000\n",
				  "/cg/a/b/memory.current", "9500\n", "/cg/a/b/memory.stat",
				  "inactive_file 0\nactive_file 0\n"),
			 0);
}

TEST(test_what_cannot_be_read_sets_no_limit)
{
	assert_int_equal(HEADROOM(V2, "/cg/a/b/memory.max", "lots\n"), UINT64_MAX);
}

RUN_TESTS(CASE(test_without_a_limit_it_is_the_hosts),
	  CASE(test_cache_counts_as_free_and_shared_memory_does_not),
	  CASE(test_the_least_of_ancestors_and_of_high_counts),
	  CASE(test_usage_beyond_the_limit_leaves_none),
	  CASE(test_what_cannot_be_read_sets_no_limit))
