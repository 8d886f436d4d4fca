/* The address at which NCCL and gloo tell other nodes to find this one. */
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/settings.h"
#include "base/sys.h"
#include "rewrite/verbs/address.h"
#include "rewrite/verbs/name_list.h"
#include "rewrite/verbs/parties.h"
#include "rewrite/verbs/setting.h"
#include "rewrite/verbs/span.h"
#include "rewrite/verbs/verbs.h"

#define DOCKERS_NETWORK 0xac11U /* 172.17/16 */
#define MOST_CANDIDATES 8U

/* Those that have an IPv4 address. getifaddrs would allocate. */
struct interfaces {
	struct ifreq items[256];
	size_t count;
};

static void list_interfaces(struct interfaces *interfaces)
{
	struct ifconf list = { sizeof(interfaces->items), .ifc_req = interfaces->items };
	int fd = (int)SYS(socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	if (SYS(ioctl, fd, SIOCGIFCONF, &list) == 0)
		interfaces->count = (size_t)list.ifc_len / sizeof(struct ifreq);
	sys_close(fd);
}

static const char *interface_with(const struct interfaces *interfaces, const union address *wanted)
{
	union address address;

	for (size_t i = 0; i < interfaces->count; i++)
		if (address_from(&interfaces->items[i].ifr_addr, &address) &&
		    addresses_are_equal(&address, wanted))
			return interfaces->items[i].ifr_name;
	return NULL;
}

static enum cause fault_of(const union address *address, const char *interface)
{
	bool is_dockers = address->any.sa_family == AF_INET &&
			  ntohl(address->v4.sin_addr.s_addr) >> 16 == DOCKERS_NETWORK;

	if (address_is_loopback(address))
		return CAUSE_LOOPBACK;
	if (is_dockers || (interface && name_list_matches("docker,virbr", interface, ANY_PORT)))
		return CAUSE_BRIDGE;
	return CAUSE_NONE;
}

static void note_candidates(const struct interfaces *interfaces, enum cause cause)
{
	union address address;
	size_t count = 0;

	for (size_t i = 0; i < interfaces->count && count < MOST_CANDIDATES; i++) {
		const struct ifreq *interface = &interfaces->items[i];

		if (!address_from(&interface->ifr_addr, &address) ||
		    fault_of(&address, interface->ifr_name) ||
		    strcmp(interface->ifr_name, "lo") == 0)
			continue;
		alarm_detail(cause, DETAIL_CANDIDATE, interface->ifr_name);
		count++;
	}
}

static const char *variable_of(enum party party)
{
	return party == PARTY_NCCL ? "NCCL_SOCKET_IFNAME" : "GLOO_SOCKET_IFNAME";
}

/* `address` is NULL if the setting matches nothing. */
static void judge(enum party party, const union address *address, const void *caller)
{
	struct interfaces *interfaces = sys_alloc(sizeof(*interfaces));
	char buffer[INET6_ADDRSTRLEN];
	struct text written = TEXT_ON(buffer);

	if (!interfaces)
		return;
	list_interfaces(interfaces);

	const char *interface = address ? interface_with(interfaces, address) : NULL;
	enum cause cause = address ? fault_of(address, interface) : CAUSE_NO_INTERFACE;

	if (cause) {
		if (address)
			text_add_address(&written, address);
		note_span();
		alarm_detail(cause, DETAIL_ADDRESS, written.data);
		alarm_detail(cause, DETAIL_INTERFACE, interface);
		note_setting(cause, party == PARTY_NCCL && address && env_get("NCCL_COMM_ID")
					    ? "NCCL_COMM_ID"
					    : variable_of(party));
		note_candidates(interfaces, cause);
		alarm_raise(&(struct event){ EVENT_BOOTSTRAP, party_name(party), .cause = cause },
			    caller);
	}
	sys_unmap(interfaces, sizeof(*interfaces));
}

static bool is_watched(enum party party)
{
	return (party == PARTY_NCCL || party == PARTY_GLOO) && span_from_env() != SPAN_ONE_NODE;
}

/*
 * Only each library's first address counts: NCCL later listens on localhost, for its RAS clients.
 * PyTorch's store listens on every address, and advertises none.
 */
void verbs_listening(int fd, const void *caller)
{
	static _Atomic bool is_judged[PARTIES];
	union address address;
	int saved_errno = errno;

	if (settings() && address_of_socket(fd, &address) && !address_is_wildcard(&address)) {
		enum party party = party_at(caller);

		if (is_watched(party) && !atomic_exchange(&is_judged[party], true))
			judge(party, &address, caller);
	}
	errno = saved_errno;
}

static bool nccl_can_use(const struct ifaddrs *interface, const union address *address)
{
	bool is_v6 = address->any.sa_family == AF_INET6;

	return interface->ifa_flags & IFF_RUNNING && !(is_v6 && address_is_loopback(address)) &&
	       !setting_is("NCCL_SOCKET_FAMILY", is_v6 ? "AF_INET" : "AF_INET6");
}

static bool nccl_finds_any(const struct ifaddrs *list, const char *setting)
{
	union address address;

	for (; list; list = list->ifa_next)
		if (list->ifa_addr && address_from(list->ifa_addr, &address) &&
		    nccl_can_use(list, &address) &&
		    name_list_matches(setting, list->ifa_name, ANY_PORT))
			return true;
	return false;
}

static bool has_interface(const struct ifaddrs *list, const char *name, size_t length)
{
	union address address;

	for (; list; list = list->ifa_next)
		if (list->ifa_addr && address_from(list->ifa_addr, &address) &&
		    strncmp(list->ifa_name, name, length) == 0 && !list->ifa_name[length])
			return true;
	return false;
}

static bool gloo_finds_all(const struct ifaddrs *list, const char *setting)
{
	for (const char *at = setting; *at; at += *at == ',') {
		size_t length = strcspn(at, ",");

		if (length && !has_interface(list, at, length))
			return false;
		at += length;
	}
	return true;
}

void verbs_listed_interfaces(const struct ifaddrs *list, const void *caller)
{
	static _Atomic bool is_judged[PARTIES];
	int saved_errno = errno;
	enum party party = settings() ? party_at(caller) : PARTY_OTHER;
	const char *setting = is_watched(party) ? env_get(variable_of(party)) : NULL;

	/* Both ignore a value of one character. */
	if (setting && setting[1] &&
	    !(party == PARTY_NCCL ? nccl_finds_any : gloo_finds_all)(list, setting) &&
	    !atomic_exchange(&is_judged[party], true))
		judge(party, NULL, caller);
	errno = saved_errno;
}
