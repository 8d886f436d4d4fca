/*
 * The verbs, for callers that are linked with them and for those that look them up.
 *
 * Each is exported as NAME@VERSION, which is no default version. Only a reference that names that
 * version finds it, and only linking with the real library makes one. So dlsym and weak references
 * tell the truth about whether there is such a library, and IBVERBS_1.0 callers pass us by.
 */
#include "preload/verbs.h"

#include <dlfcn.h>
#include <errno.h>

#include "base/loader.h"
#include "base/module.h"
#include "base/settings.h"
#include "preload/bind.h"

#define ADDRESS_BITS 48
#define SLOTS 4

/* The real function that this thread is inside. ibv_reg_mr calls ibv_reg_mr_iova2 through us. */
static THREAD_LOCAL verb_function *outer;

static uintptr_t watch(const struct verb_call *call)
{
	if (outer || !settings())
		return call_real_verb(call);
	outer = call->real;

	uintptr_t result = verbs_call(call);

	outer = NULL;
	return result;
}

static uintptr_t base_at(uintptr_t address)
{
	struct module module;

	return module_at(address, &module) ? module.base : 0;
}

/*
 * A wheel may bring a libibverbs of its own. The loader would have given the caller the copy in the
 * global scope, and else its own. Only dlsym knows what is global.
 */
static void *global_copy(const struct verb_name *verb, const struct definitions *copies)
{
	uintptr_t global = (uintptr_t)REAL(dlsym)(RTLD_NEXT, verb->name);
	__typeof__(dlerror) *take_error = global ? NULL : symbol_after_us("dlerror");

	if (take_error)
		take_error();
	/* Old glibc gives the symbol's oldest version, so this only says which library it is. */
	for (size_t i = 0; global && i < copies->count; i++)
		if (copies->items[i].base == base_at(global))
			return copies->items[i].address;
	return NULL;
}

/* A caller that was bound before some copy became global stays with the one that it has. */
static verb_function *callers_copy(const struct verb_name *verb, const void *caller, void *global)
{
	uintptr_t user = base_at(outer ? (uintptr_t)outer : (uintptr_t)caller);
	struct definitions copies = loader_definitions(
		(struct symbol_query){ verb->name, verb->version, user, .family = "ibv_" });

	for (size_t i = 0; i < copies.count; i++)
		if (copies.items[i].is_bound)
			return copies.items[i].address;
	/* A call from inside one copy is about that copy's objects. */
	for (size_t i = 0; (outer || !global) && i < copies.count; i++)
		if (copies.items[i].is_of_user)
			return copies.items[i].address;
	return global ? global : copies.items[0].address;
}

/* libibverbs comes and goes with plugins, so a binding holds for one generation of libraries. */
static verb_function *bind_verb(enum verb verb, const void *caller)
{
	static _Atomic uint64_t bindings[VERBS];
	uint64_t stamp = loader_generation() << ADDRESS_BITS;
	uint64_t address = bindings[verb] ^ stamp;

	if (stamp && address && !(address >> ADDRESS_BITS))
		return (verb_function *)address;

	const struct verb_name *named = &verb_names[verb];
	struct definitions found =
		loader_definitions((struct symbol_query){ named->name, named->version });
	verb_function *real = found.count > 1 ? global_copy(named, &found) : found.items[0].address;

	if (!real || real != found.items[0].address)
		return callers_copy(named, caller, real);
	bindings[verb] = stamp | (uintptr_t)real;
	return real;
}

static uintptr_t watch_linked(struct verb_call *call)
{
	int saved_errno = errno;

	call->real = bind_verb(call->verb, call->caller);
	errno = call->real ? saved_errno : EOPNOTSUPP;
	if (call->real)
		return watch(call);
	/* A weak reference to a version that the real library is too old for. */
	return call->verb == VERB_ibv_rereg_mr || call->verb == VERB_ibv_close_device ? -1 : 0;
}

#define CALL(name, real) (&(struct verb_call){ VERB_##name, real, { a, b, c, d, e, f, g }, CALLER })

#define VERB(name, version)                                      \
	EXPORT verb_function export_##name;                      \
	__asm__(".symver export_" #name ", " #name "@" version); \
	uintptr_t export_##name(VERB_PARAMETERS)                 \
	{                                                        \
		return watch_linked(CALL(name, NULL));           \
	}
#include "rewrite/verbs/verbs.def"
#undef VERB

verb_function *const exported_verbs[VERBS] = {
#define VERB(name, version) export_##name,
#include "rewrite/verbs/verbs.def"
#undef VERB
};

/* A stand-in keeps to the function that was looked up, whichever copy that is in. */
static verb_function *_Atomic looked_up[VERBS][SLOTS];

#define STAND_IN(name, slot)                                            \
	static uintptr_t stand_in_##slot##_##name(VERB_PARAMETERS)      \
	{                                                               \
		return watch(CALL(name, looked_up[VERB_##name][slot])); \
	}
#define VERB(name, version) STAND_IN(name, 0) STAND_IN(name, 1) STAND_IN(name, 2) STAND_IN(name, 3)
#include "rewrite/verbs/verbs.def"
#undef VERB

static verb_function *const stand_ins[VERBS][SLOTS] = {
#define VERB(name, version) \
	{ stand_in_0_##name, stand_in_1_##name, stand_in_2_##name, stand_in_3_##name },
#include "rewrite/verbs/verbs.def"
#undef VERB
};

verb_function *verb_stand_in(enum verb verb, verb_function *real)
{
	for (size_t slot = 0; slot < SLOTS; slot++) {
		verb_function *held = NULL;

		if (atomic_compare_exchange_strong(&looked_up[verb][slot], &held, real) ||
		    held == real)
			return stand_ins[verb][slot];
	}
	return real;
}
