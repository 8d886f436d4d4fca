/*
 * dlsym and dlvsym. trampoline.S asks a router here where to jump, and for all but a few names
 * that is the real function, which then sees its true caller. The sanitizers come through here
 * before they have started, so the usual way calls nothing that they intercept.
 */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "base/loader.h"
#include "base/settings.h"
#include "base/text.h"
#include "preload/bind.h"
#include "preload/cuda.h"
#include "preload/verbs.h"

#define PLUGIN_PREFIX "ncclNetPlugin_v"

/* The lookup as made from this library. No tail call, which would make it our caller's. */
static void *look_up(void *handle, const char *name, const char *version)
{
	void *volatile found =
		version ? REAL(dlvsym)(handle, name, version) : REAL(dlsym)(handle, name);

	return found;
}

static enum verb verb_named(const char *name)
{
	enum verb verb = 0;

	while (verb < VERBS && strcmp(verb_names[verb].name, name) != 0)
		verb++;
	return verb;
}

static void *substitute_version(void *handle, const char *name, const char *version)
{
	verb_function *real = look_up(handle, name, version);

	return real ? verb_stand_in(verb_named(name), real) : NULL;
}

static void *substitute(void *handle, const char *name)
{
	return substitute_version(handle, name, NULL);
}

/* Fails, and leaves the reason for dlerror, as the lookup would have but for our export. */
static void *pass_over_our_export(void *handle, const char *name, const char *version)
{
	(void)handle;
	return look_up(RTLD_NEXT, name, version);
}

/* These return NULL to leave the lookup alone. */
static void *route_verb(void *handle, enum verb verb, const char *version)
{
	const struct verb_name *named = &verb_names[verb];
	struct definitions real =
		loader_definitions((struct symbol_query){ named->name, named->version });
	/* Whoever asks for the next definition is a wrapper like us, and only it knows from where.
	 */
	void *found = handle == RTLD_NEXT ? NULL : look_up(handle, named->name, version);

	if (!real.count && version && (handle == RTLD_NEXT || found == exported_verbs[verb]))
		return (void *)pass_over_our_export;
	for (size_t i = 0; i < real.count && settings(); i++)
		if (found == real.items[i].address)
			return version ? (void *)substitute_version : (void *)substitute;
	return NULL;
}

static void *substitute_cuda(void *handle, const char *name)
{
	cuda_function *real = look_up(handle, name, NULL);
	int saved_errno = errno;

	if (real)
		real = cuda_stand_in(cuda_entry_named(name), real);
	errno = saved_errno;
	return real;
}

static void *route_cuda(void *handle, const char *name, const char *version)
{
	bool is_watched = !version && handle != RTLD_NEXT &&
			  cuda_entry_named(name) < CUDA_ENTRIES && cuda_is_watched();

	return is_watched && look_up(handle, name, NULL) ? (void *)substitute_cuda : NULL;
}

__attribute__((cold, noinline)) static void *route_watched(void *handle, const char *name,
							   const char *version)
{
	int saved_errno = errno;
	enum verb verb = verb_named(name);
	void *target = verb < VERBS ? route_verb(handle, verb, version)
				    : route_cuda(handle, name, version);

	if (after_prefix(name, PLUGIN_PREFIX) && handle != RTLD_NEXT) {
		const void *plugin = look_up(handle, name, version);

		if (plugin)
			verbs_found_plugin(plugin);
	}
	errno = saved_errno;
	return target;
}

static inline bool may_be_watched(const char *name)
{
	switch (name[0]) {
	case 'c':
		return name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
	case 'i':
		return name[1] == 'b' && name[2] == 'v';
	case 'm':
		return name[1] == 'l' && name[2] == 'x';
	case 'n':
		return name[1] == 'c' && after_prefix(name, PLUGIN_PREFIX);
	default:
		return false;
	}
}

void *route_dlsym(void *handle, const char *name);
void *route_dlsym(void *handle, const char *name)
{
	void *target = may_be_watched(name) ? route_watched(handle, name, NULL) : NULL;

	return target ? target : (void *)REAL(dlsym);
}

void *route_dlvsym(void *handle, const char *name, const char *version);
void *route_dlvsym(void *handle, const char *name, const char *version)
{
	void *target =
		may_be_watched(name) && version ? route_watched(handle, name, version) : NULL;

	return target ? target : (void *)REAL(dlvsym);
}
