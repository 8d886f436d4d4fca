/* Options that take a size. */
#include "base/options.h"
#include "unit.h"

#define REFUSED 1

static uint64_t size_of(const char *value)
{
	const struct option_spec *spec = option_table;
	struct options options = { .flush_writes = REFUSED };

	while (strcmp(spec->flag, "flush-writes") != 0)
		spec++;

	bool is_valid = option_parse(spec, value, &options);

	assert_int_equal(is_valid, options.flush_writes != REFUSED);
	return options.flush_writes;
}

TEST(test_each_way_to_write_a_size)
{
	static const char *const ways[] = { "64M",    "64MiB",	  "64m",       "64mb",
					    "65536K", "67108864", "67108864B", "0.0625G" };

	for (size_t i = 0; i < COUNT_OF(ways); i++)
		assert_int_equal(size_of(ways[i]), 64 * MIB);
	assert_int_equal(size_of("1.5G"), 1536 * MIB);
	assert_int_equal(size_of("2T"), 2048 * GIB);
	assert_int_equal(size_of("Off"), 0);
	assert_int_equal(size_of("0"), 0);
}

TEST(test_what_is_no_size)
{
	static const char *const bad[] = {
		"",	"M",	  "-1M",    "64",  "64X",      "64MM",
		"64 M", "9999iB", "1.5.5G", "1e9", "9999999T", "99999999999999999999999"
	};

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(size_of(bad[i]), REFUSED);
}

RUN_TESTS(CASE(test_each_way_to_write_a_size), CASE(test_what_is_no_size))
