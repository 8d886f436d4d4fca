/* Copies the record to a folder that hooks must not map. */
#include "report/publisher.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define INTERVAL_MS 5000
#define PATIENCE_MS 5000

static void publish_until_told(int socket, const void *store)
{
	struct pollfd launcher = { socket, POLLIN, 0 };

	do
		store_publish(store);
	while (poll(&launcher, 1, INTERVAL_MS) <= 0);

	int error = store_publish(store);

	store_tidy(store);
	send(socket, &error, sizeof(error), MSG_NOSIGNAL);
}

struct sidecar publisher_start(const struct store *store)
{
	if (!store->needs_publishing)
		return (struct sidecar){ 0 };
	return sidecar_start("record-copier", true, publish_until_told, store);
}

int publisher_finish(struct sidecar *publisher, const struct store *store)
{
	struct pollfd gone = { publisher->socket, POLLIN, 0 };
	int error = 0;

	/* It may never have started, or been killed along with the job. */
	if (!publisher->pid || poll(&gone, 1, 0) > 0) {
		error = store->needs_publishing ? store_publish(store) : 0;
		store_tidy(store);
		return error;
	}
	shutdown(publisher->socket, SHUT_WR);
	if (!sidecar_receive(publisher, &error, sizeof(error), PATIENCE_MS))
		return ETIMEDOUT;
	sidecar_stop(publisher);
	return error;
}
