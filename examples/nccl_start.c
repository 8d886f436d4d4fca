/*
 * Takes a real NCCL through its choice of a network, on a machine with no GPU.
 *
 * usage: nccl_start LIBRARY [OFFSET...]
 *
 * Up to 2.12, ncclGetUniqueId does all of that. Later versions choose while they make a
 * communicator, which needs a GPU. For those, give the offsets in the library of the internal
 * functions to call on an empty communicator.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char communicator[16 << 20];

int main(int argc, char **argv)
{
	void *nccl = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
	int (*get_unique_id)(void *id) = nccl ? dlsym(nccl, "ncclGetUniqueId") : NULL;
	struct link_map *loaded;
	char id[128];

	if (!get_unique_id || dlinfo(nccl, RTLD_DI_LINKMAP, &loaded) != 0) {
		fprintf(stderr, "nccl_start: %s\n", argc > 1 ? dlerror() : "name NCCL's library");
		return 2;
	}

	int result = get_unique_id(id);

	for (int i = 2; i < argc && result == 0; i++) {
		int (*step)(void *) =
			(int (*)(void *))(loaded->l_addr + strtoul(argv[i], NULL, 16));

		result = step(communicator);
	}
	printf("NCCL returned %d\n", result);
	fflush(stdout);
	/* Its threads are still waiting for the other ranks. */
	_exit(0);
}
