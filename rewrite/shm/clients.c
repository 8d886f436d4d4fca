/* Whose segment it is, by its name. */
#include "rewrite/shm/clients.h"

#include "base/settings.h"

static const struct client other = { NULL, "other" };

/* These size a new segment at once, before anybody else can know its name. */
static const struct client known[] = {
	{ "torch_", "PyTorch", true },
	{ "nccl-", "NCCL", true },
	{ "psm_", "SharedMemory", false },
};

const struct client *client_of(const char *segment)
{
	/* That is Intel's PSM, which has nothing to do with Python. */
	if (after_prefix(segment, "psm_shm"))
		return &other;
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (after_prefix(segment, known[i].prefix))
			return &known[i];
	return &other;
}

enum shm_obstacle client_obstacle(const struct client *client)
{
	const struct settings *told = settings();

	if (!told || told->options.observe || told->options.shm.mode == SHM_OFF)
		return OBSTACLE_OFF;
	return client->prefix || told->options.shm.mode == SHM_ALL ? OBSTACLE_NONE
								   : OBSTACLE_UNKNOWN_CLIENT;
}
