/*
 * A seeded property test: at any offset, length and alignment, read and pread give the bytes, count
 * and file offset that the kernel would, and write nothing outside what they return. Prints how
 * many of its reads were large enough to go direct.
 */
#include "data.h"

#define LONGEST (12 * MIB)
#define MARGIN ((size_t)128 << 10)
#define FILLER 0x5a

/* Often on or next to a boundary. */
static size_t pick(size_t limit)
{
	static const size_t steps[] = { 1, 1, 512, 4096, 65536, 524288 };
	size_t step = steps[random() % 6];
	size_t value = (size_t)random() % limit / step * step + (size_t)random() % 3;

	return value ? value - 1 : 0;
}

static bool is_filler(const char *from, const char *to)
{
	return from == to || (*from == FILLER && memcmp(from, from + 1, to - from - 1) == 0);
}

int main(void)
{
	char *area = fresh_buffer(LONGEST + 2 * MARGIN);
	int data = open_data(O_RDONLY);
	int large = 0;

	srandom(20240607);
	for (int round = 0; round < 120; round++) {
		size_t count = LARGE + pick(LONGEST - LARGE - 2);
		size_t offset = round % 3 ? pick(DATA_SIZE) : DATA_SIZE + MIB - pick(LONGEST + MIB);
		size_t left = offset < DATA_SIZE ? DATA_SIZE - offset : 0;
		size_t expected = count < left ? count : left;
		char *buffer = area + pick(MARGIN);
		bool seeks = random() % 2;

		memset(area, FILLER, LONGEST + 2 * MARGIN);
		evict(data);
		lseek(data, seeks ? (off_t)offset : 77, SEEK_SET);
		CHECK((seeks ? read(data, buffer, count)
			     : pread(data, buffer, count, (off_t)offset)) == (ssize_t)expected);
		CHECK(lseek(data, 0, SEEK_CUR) == (off_t)(seeks ? offset + expected : 77));
		CHECK(holds_data(buffer, expected, offset));
		CHECK(is_filler(area, buffer));
		CHECK(is_filler(buffer + expected, area + LONGEST + 2 * MARGIN));
		large += expected >= LARGE;
	}
	printf("%d\n", large);
	return 0;
}
