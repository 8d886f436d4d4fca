/* Whether the job spans nodes. */
#include "rewrite/verbs/span.h"

#include <arpa/inet.h>

#include "base/alarm.h"
#include "base/env.h"
#include "base/settings.h"
#include "base/sys.h"
#include "rewrite/verbs/address.h"
#include "rewrite/verbs/parties.h"
#include "rewrite/verbs/verbs.h"

static _Atomic bool is_shown;

static void show(void)
{
	if (!atomic_exchange(&is_shown, true))
		alarm_raise(&(struct event){ EVENT_SPANS_NODES }, NULL);
}

/* Only for a number: a name could be this node's own, and asking would take the resolver. */
static bool master_is_elsewhere(void)
{
	const char *master = env_get("MASTER_ADDR");
	struct sockaddr_in address = { AF_INET };

	if (!master || !env_get("WORLD_SIZE") || inet_pton(AF_INET, master, &address.sin_addr) != 1)
		return false;

	int fd = (int)SYS(socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;

	bool is_elsewhere = SYS(bind, fd, &address, sizeof(address)) == -EADDRNOTAVAIL;

	sys_close(fd);
	return is_elsewhere;
}

void note_span(void)
{
	enum span span = span_from_env();

	if (span == SPAN_MANY_NODES || (span == SPAN_UNKNOWN && master_is_elsewhere()))
		show();
}

/* A connection to one of this node's own addresses comes from that same address. */
static bool leaves_node(int fd, const union address *peer)
{
	union address own;

	return address_of_socket(fd, &own) && !address_is_loopback(&own) &&
	       !addresses_are_equal(&own, peer);
}

/* Ray and JAX set none of the variables. PyTorch's store may be elsewhere for a job on one node. */
static bool connects_ranks(enum party party)
{
	return party == PARTY_GLOO ? span_from_env() != SPAN_ONE_NODE : party != PARTY_OTHER;
}

void verbs_connecting(int fd, const struct sockaddr *peer, const void *caller)
{
	union address address;
	int saved_errno = errno;

	if (!is_shown && address_from(peer, &address) && !address_is_loopback(&address) &&
	    settings() && connects_ranks(party_at(caller)) && leaves_node(fd, &address))
		show();
	errno = saved_errno;
}
