/*
 * Looking at libraries that come and go, under the loader's lock, which dl_iterate_phdr holds for
 * its callback. A forked child does without: it may have inherited the lock held.
 */
#include "base/loader.h"

#include <link.h>
#include <sys/auxv.h>

#include "base/settings.h"

static int read_generation(struct dl_phdr_info *first, size_t size, void *generation)
{
	(void)size;
	*(uint64_t *)generation = first->dlpi_adds + first->dlpi_subs;
	return 1;
}

uint64_t loader_generation(void)
{
	uint64_t generation = 0;

	if (!is_forked_child())
		dl_iterate_phdr(read_generation, &generation);
	return generation;
}

struct search {
	struct symbol_query query;
	struct definitions found;
};

static int search_now(struct dl_phdr_info *first, size_t size, void *context)
{
	struct search *search = context;

	(void)first, (void)size;
	search->found = symbol_definitions(search->query);
	return 1;
}

struct definitions loader_definitions(struct symbol_query query)
{
	struct search search = { query };

	if (is_forked_child())
		return symbol_definitions(query);
	dl_iterate_phdr(search_now, &search);
	return search.found;
}

/* The loader is one of the objects that the process starts with, and later ones come after it. */
static int find_before_loader(struct dl_phdr_info *object, size_t size, void *base)
{
	uintptr_t loader = getauxval(AT_BASE); /* 0 if it was run as a program */

	(void)size;
	if (object->dlpi_addr == *(const uintptr_t *)base)
		return 1;
	return !loader || object->dlpi_addr == loader ? -1 : 0;
}

bool loader_keeps(uintptr_t base)
{
	return !is_forked_child() && dl_iterate_phdr(find_before_loader, &base) == 1;
}

bool loader_has(const char *name)
{
	return loader_definitions((struct symbol_query){ name, .is_everywhere = true }).count;
}
