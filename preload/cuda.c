/*
 * The CUDA driver, for callers that are linked with it, and for those that look it up by dlsym or
 * by its own resolver, as cudart does.
 *
 * The driver's symbols have no version. Ours have the library's first, hidden: the loader gives
 * that to a reference that names no version, but dlsym does not, so no lookup finds a driver in us.
 */
#include "preload/cuda.h"

#include <errno.h>
#include <string.h>

#include "base/loader.h"
#include "preload/bind.h"

#define CUDA_ERROR_NOT_INITIALIZED 3
#define CUDA_ERROR_NO_DEVICE 100
/* From this version of the ABI on, copies take 64-bit sizes. */
#define CUDA_3_2 3020

/* Another wrapper that we call may call a stand-in of ours in turn. */
static THREAD_LOCAL bool is_inside;

static cuda_function *_Atomic looked_up[CUDA_ENTRIES];

static bool is_defined_at(enum cuda_entry entry, const void *address)
{
	struct definitions found =
		loader_definitions((struct symbol_query){ cuda_entries[entry].name });

	for (size_t i = 0; i < found.count; i++)
		if (found.items[i].address == address)
			return true;
	return false;
}

/*
 * The resolver answers with exported functions, so the address says which ABI it is. A name and a
 * version would only let us guess. The name just spares us most of the search.
 */
static void replace_answer(const char *name, cuda_function **answer, int version)
{
	for (enum cuda_entry entry = 0; entry < CUDA_ENTRIES; entry++) {
		if (after_prefix(cuda_entries[entry].name, name) && is_defined_at(entry, *answer)) {
			*answer = cuda_stand_in(entry, *answer);
			return;
		}
	}
	if (version >= CUDA_3_2 && list_has_word("cuMemcpyAsync,cuMemcpyHtoDAsync", name))
		cuda_missed_copy_function();
}

static int resolve(const struct cuda_call *call)
{
	const char *name = (const char *)call->words[0];
	cuda_function **answer = (cuda_function **)call->words[1];
	int result = call_real_cuda(call);
	int saved_errno = errno;

	if (!result && name && answer && *answer)
		replace_answer(name, answer, (int)call->words[2]);
	errno = saved_errno;
	return result;
}

static int watch(const struct cuda_call *call)
{
	if (is_inside || !cuda_is_watched())
		return call_real_cuda(call);
	is_inside = true;

	int result =
		cuda_entries[call->entry].role == DOES_RESOLVE ? resolve(call) : cuda_call(call);

	is_inside = false;
	return result;
}

static cuda_function *first_definition(enum cuda_entry entry)
{
	return loader_definitions((struct symbol_query){ cuda_entries[entry].name })
		.items[0]
		.address;
}

/* A driver that has started is never unloaded. One that has not may be, and come back elsewhere. */
static int watch_linked(struct cuda_call *call)
{
	static cuda_function *_Atomic bindings[CUDA_ENTRIES];
	bool is_init = call->entry == ENTRY_cuInit;

	call->real = bindings[call->entry];
	if (!call->real) {
		int saved_errno = errno;

		call->real = first_definition(call->entry);
		errno = saved_errno;
	}
	/* A weak reference, in a process that has no driver. */
	if (!call->real)
		return is_init ? CUDA_ERROR_NO_DEVICE : CUDA_ERROR_NOT_INITIALIZED;

	int result = watch(call);

	if (!result && cuda_entries[call->entry].role != DOES_RESOLVE && !bindings[call->entry])
		bindings[call->entry] = call->real;
	return result;
}

#define CALL(name, real) \
	(&(struct cuda_call){ ENTRY_##name, real, { a, b, c, d, e, f, g, h, i }, CALLER })

#define ENTRY(name, role, is_per_thread)                           \
	EXPORT cuda_function export_##name;                        \
	__asm__(".symver export_" #name ", " #name "@DUNNAGE");    \
	int export_##name(CUDA_PARAMETERS)                         \
	{                                                          \
		return watch_linked(CALL(name, NULL));             \
	}                                                          \
	static int stand_in_##name(CUDA_PARAMETERS)                \
	{                                                          \
		return watch(CALL(name, looked_up[ENTRY_##name])); \
	}
#include "rewrite/cuda/entries.def"
#undef ENTRY

static cuda_function *stand_in_of(enum cuda_entry entry)
{
	switch (entry) {
#define ENTRY(name, role, is_per_thread) \
	case ENTRY_##name:               \
		return stand_in_##name;
#include "rewrite/cuda/entries.def"
#undef ENTRY
	default:
		return NULL;
	}
}

enum cuda_entry cuda_entry_named(const char *name)
{
	enum cuda_entry entry = 0;

	while (entry < CUDA_ENTRIES && strcmp(cuda_entries[entry].name, name) != 0)
		entry++;
	return entry;
}

/* A stand-in serves one function, for as long as that is loaded. */
cuda_function *cuda_stand_in(enum cuda_entry entry, cuda_function *real)
{
	cuda_function *held = looked_up[entry];

	if (held == real)
		return stand_in_of(entry);
	if (!is_defined_at(entry, real) || (held && is_defined_at(entry, held)))
		return real;
	return atomic_compare_exchange_strong(&looked_up[entry], &held, real) || held == real
		       ? stand_in_of(entry)
		       : real;
}
