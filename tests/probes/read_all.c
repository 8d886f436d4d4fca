/*
 * Reads the data file from start to end, and checks it.
 * usage: read_all [MIB_PER_READ]
 */
#include "data.h"

int main(int argc, char **argv)
{
	size_t size = (argc > 1 ? (size_t)atoi(argv[1]) : 32) * MIB;
	char *buffer = fresh_buffer(size);
	int data = open_data(O_RDONLY);
	size_t done = 0;

	for (ssize_t got; (got = read(data, buffer, size)); done += (size_t)got)
		CHECK(got > 0 && holds_data(buffer, (size_t)got, done));
	CHECK(done == DATA_SIZE);
	return 0;
}
