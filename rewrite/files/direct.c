/* Reading a range by O_DIRECT: the job's side of the pipeline, and the choice of engine. */
#include "rewrite/files/direct.h"

#include <limits.h>
#include <sys/prctl.h>

#include "base/lines.h"
#include "base/recorder.h"
#include "base/sys.h"
#include "rewrite/files/bounce.h"
#include "rewrite/files/destination.h"
#include "rewrite/files/pipeline.h"

/* No smaller than the blocks of any device or filesystem that Linux supports. */
#define ALIGNMENT (64 * KIB)

static _Atomic bool io_uring_is_blocked;

/* Copies chunks out, in order, until the request is done or one falls short. */
static size_t drain(struct pipeline *pipeline)
{
	const struct request *request = pipeline->request;
	size_t done = 0;

	for (uint32_t chunk = 0; chunk < pipeline->chunks; chunk++) {
		struct slot *slot = &pipeline->slots[chunk % SLOTS];
		size_t skip =
			(size_t)(request->offset + (off_t)done - chunk_offset(pipeline, chunk));
		size_t wanted = least(CHUNK - skip, request->length - done);
		/* While the device works. */
		enum destination state = destination_prepare(request->buffer + done, wanted);

		for (uint32_t filled; (filled = slot->filled) != chunk + 1;)
			sys_wait(&slot->filled, filled, NULL);
		if (slot->result < (long)(skip + wanted))
			break;

		size_t copied = destination_copy(state, request->buffer + done,
						 chunk_memory(pipeline, chunk) + skip, wanted);

		done += copied;
		if (copied < wanted)
			break;
		pipeline->drained = chunk + 1;
		sys_wake(&pipeline->drained);
	}
	return done;
}

static enum io_uring_block cause_of_block(int error)
{
	char setting[8];

	read_value("/proc/sys/kernel/io_uring_disabled", setting, sizeof(setting));
	if (error == EPERM && *setting && *setting != '0')
		return BLOCKED_BY_SYSCTL;
	if (SYS(prctl, PR_GET_SECCOMP) > 0)
		return BLOCKED_BY_SECCOMP;
	return error == ENOSYS ? BLOCKED_BY_KERNEL : BLOCKED_BY_UNKNOWN;
}

/* A shortage, such as ENOMEM, may pass. A refusal will not. */
static void note_ring_error(int error)
{
	if ((error == EPERM || error == ENOSYS || error == EACCES) &&
	    !atomic_exchange(&io_uring_is_blocked, true))
		note_event(&(struct event){ EVENT_IO_URING_BLOCKED,
					    .peak = { cause_of_block(error), (uint64_t)error } });
}

void note_direct_read(bool by_io_uring, const struct request *request, size_t bytes, uint64_t ns)
{
	char link_buffer[32];
	struct text link = TEXT_ON(link_buffer);
	char *path = sys_alloc(PATH_MAX);

	text_addf(&link, "/proc/self/fd/%u", (unsigned)request->fd);

	bool is_named = path && SYS(readlinkat, AT_FDCWD, link.data, path, PATH_MAX - 1) > 0;

	note_event(&(struct event){ by_io_uring ? EVENT_READ_IO_URING : EVENT_READ_PREAD,
				    .site = is_named ? path : NULL, .sum = { bytes, ns } });
	if (path)
		sys_unmap(path, PATH_MAX);
}

struct outcome {
	size_t done;
	int ring_error;
};

static struct outcome read_with(bool by_io_uring, const struct request *request,
				const struct bounce *bounce)
{
	uint64_t began_ns = sys_clock_ns(CLOCK_MONOTONIC);
	uint64_t start = round_down((uint64_t)request->offset, ALIGNMENT);
	uint64_t span = round_up((uint64_t)request->offset + request->length, ALIGNMENT) - start;
	struct pipeline pipeline = {
		.request = request,
		.memory = bounce->slots,
		.start = (off_t)start,
		.span = span,
		.chunks = (uint32_t)(round_up(span, CHUNK) / CHUNK),
	};
	struct lane lanes[PREAD_LANES];
	uint32_t wanted = by_io_uring ? 1 : PREAD_LANES;
	uint32_t started = 0;

	if (bounce_overlaps(bounce, request->buffer, request->length))
		return (struct outcome){ 0 };
	for (; started < wanted; started++) {
		struct lane *lane = &lanes[started];

		*lane = (struct lane){ { by_io_uring ? fill_by_io_uring : fill_by_pread, lane },
				       &pipeline,
				       started,
				       wanted };
		if (!helper_start(&lane->helper, bounce->stacks + started * HELPER_STACK))
			break;
	}

	size_t done = started == wanted ? drain(&pipeline) : 0;

	pipeline.drained = PIPELINE_STOPPED;
	sys_wake(&pipeline.drained);
	for (uint32_t i = 0; i < started; i++)
		helper_join(&lanes[i].helper);
	if (done)
		note_direct_read(by_io_uring, request, done,
				 sys_clock_ns(CLOCK_MONOTONIC) - began_ns);
	return (struct outcome){ done, -lanes[0].ring_error };
}

size_t direct_read(const struct options *options, const struct request *request)
{
	bool by_io_uring = options->io_uring.mode == FEATURE_AUTO && !io_uring_is_blocked;
	struct bounce bounce;

	if (!bounce_take(&bounce))
		return 0;

	struct outcome outcome = read_with(by_io_uring, request, &bounce);

	note_ring_error(outcome.ring_error);
	/* Once a ring has taken requests, some may still be writing to the slots. */
	if (outcome.ring_error && !outcome.done && bounce_renew(&bounce))
		outcome = read_with(false, request, &bounce);
	bounce_release(&bounce);
	return outcome.done;
}
