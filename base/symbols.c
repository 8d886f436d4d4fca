/*
 * Looking functions up in the loaded objects' own tables. This runs before the sanitizers have
 * started, so it calls none of the string functions that they intercept.
 */
#include "base/symbols.h"

#include <link.h>
#include <sys/auxv.h>

#include "base/text.h"

/* Weak, because a strong reference stops the library from loading into a musl program. */
#pragma weak _r_debug

#define VERSION_IS_HIDDEN 0x8000

struct tables {
	const ElfW(Sym) * symbols;
	const char *strings;
	const ElfW(Half) * versions;
	const uint32_t *gnu_hash;
	const uint32_t *sysv_hash;
};

/* musl has no _r_debug, but leaves the same structure where a debugger would look for it. */
static const struct r_debug *debug_of_program(void)
{
	const ElfW(Phdr) *headers = (const ElfW(Phdr) *)getauxval(AT_PHDR);
	uintptr_t base = 0;
	uintptr_t dynamic = 0;

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
		if (headers[i].p_type == PT_PHDR)
			base = (uintptr_t)headers - headers[i].p_vaddr;
		if (headers[i].p_type == PT_DYNAMIC)
			dynamic = headers[i].p_vaddr;
	}
	for (const ElfW(Dyn) *entry = (void *)(base + dynamic); dynamic && entry->d_tag; entry++)
		if (entry->d_tag == DT_DEBUG)
			return (const struct r_debug *)entry->d_un.d_ptr;
	return NULL;
}

static const struct link_map *first_object(void)
{
	const struct r_debug *debug = &_r_debug ? &_r_debug : debug_of_program();

	return debug ? debug->r_map : NULL;
}

static struct tables tables_of(const struct link_map *object)
{
	struct tables tables = { 0 };

	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag; entry++) {
		/* The loader relocates these entries, unless they are read-only, as the vDSO's are.
		 */
		uintptr_t value = entry->d_un.d_ptr;
		const void *table =
			(void *)(value < object->l_addr ? value + object->l_addr : value);

		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = table;
		else if (entry->d_tag == DT_STRTAB)
			tables.strings = table;
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = table;
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = table;
		else if (entry->d_tag == DT_HASH)
			tables.sysv_hash = table;
	}
	return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &tables->symbols[index];
	const char *rest = after_prefix(tables->strings + symbol->st_name, name);

	return rest && !*rest && symbol->st_shndx != SHN_UNDEF &&
	       ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       !(tables->versions && tables->versions[index] & VERSION_IS_HIDDEN);
}

/* Both searches return the symbol's index, or 0. */
static uint32_t search_gnu_hash(const struct tables *tables, const char *name)
{
	uint32_t bucket_count = tables->gnu_hash[0];
	uint32_t first_hashed = tables->gnu_hash[1];
	const uint32_t *buckets = tables->gnu_hash + 4 + tables->gnu_hash[2] * sizeof(long) / 4;
	const uint32_t *hashes = buckets + bucket_count;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		uint32_t entry = hashes[index - first_hashed];

		if ((entry | 1) == (hash | 1) && defines(tables, index, name))
			return index;
		if (entry & 1)
			break;
	}
	return 0;
}

/* Only old or hand-linked preloads lack a GNU table, and they are small enough to scan. */
static uint32_t search_all(const struct tables *tables, const char *name)
{
	for (uint32_t index = 1; index < tables->sysv_hash[1]; index++)
		if (defines(tables, index, name))
			return index;
	return 0;
}

static void *find_in_object(const struct link_map *object, const char *name)
{
	struct tables tables = tables_of(object);

	if (!tables.symbols || !tables.strings || (!tables.gnu_hash && !tables.sysv_hash))
		return NULL;

	uint32_t index = (tables.gnu_hash ? search_gnu_hash : search_all)(&tables, name);

	if (!index)
		return NULL;

	void *address = (void *)(object->l_addr + tables.symbols[index].st_value);

	if (ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC)
		return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
	return address;
}

void *symbol_after_us(const char *name)
{
	const struct link_map *object = first_object();
	void *address = NULL;

	while (object && object->l_ld != _DYNAMIC)
		object = object->l_next;
	while (!address && object && (object = object->l_next))
		address = find_in_object(object, name);
	/* libc comes before us if we were loaded by dlopen, or were preloaded after it. */
	return address ? address : symbol_in("libc.so", name);
}

static bool file_name_starts(const char *path, const char *prefix)
{
	const char *name = path;

	for (; *path; path++)
		if (*path == '/')
			name = path + 1;
	return after_prefix(name, prefix) != NULL;
}

void *symbol_in(const char *object_prefix, const char *name)
{
	for (const struct link_map *object = first_object(); object; object = object->l_next) {
		if (!object->l_name || !file_name_starts(object->l_name, object_prefix))
			continue;

		void *address = find_in_object(object, name);

		if (address)
			return address;
	}
	return NULL;
}
