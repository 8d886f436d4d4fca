/* Binding each hook to the function that it hides. */
#include "preload/bind.h"

#include <errno.h>

#include "base/symbols.h"
#include "base/text.h"

void *_Atomic real_functions[HOOKS];

static const char *const names[HOOKS] = {
#define HOOK(name) #name,
#define STAND_IN(name)
#include "preload/hooks.def"
};

static long fail_with_errno(void)
{
	errno = ENOSYS;
	return -1;
}

static int fail_with_result(void)
{
	return ENOSYS;
}

static void *look_up(enum hook hook)
{
	int saved_errno = errno;
	void *function = symbol_after_us(names[hook]);

	errno = saved_errno;
	real_functions[hook] = function;
	return function;
}

void *bind_real(enum hook hook)
{
	void *function = look_up(hook);

	if (function)
		return function;
	/* The caller saw our export of something that its libc lacks, or has yet to load. */
	return after_prefix(names[hook], "pthread_") ? (void *)fail_with_result
						     : (void *)fail_with_errno;
}

void bind_all(void)
{
	for (int hook = 0; hook < HOOKS; hook++)
		if (!real_functions[hook])
			look_up(hook);
}
