/*
 * Times /bin/true, from its start to its end, without and with a variable.
 * usage: starts NAME=VALUE
 */
#include <spawn.h>

#include "timing.h"

static char *environments[2][2];

static void start_true(int variant)
{
	char *words[] = { "/bin/true", NULL };
	pid_t child;

	CHECK(posix_spawn(&child, words[0], NULL, NULL, words, environments[variant]) == 0);
	check_child_succeeds(child);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	environments[1][0] = argv[1];
	compare(start_true, 1);
	return 0;
}
