/* The read family: direct I/O or huge pages for a large call, and a look at any other. */
#include "base/sys.h"
#include "rewrite/files/choice.h"
#include "rewrite/files/destination.h"
#include "rewrite/files/direct.h"
#include "rewrite/files/drop_behind.h"
#include "rewrite/files/helper.h"
#include "rewrite/files/notes.h"

THREAD_LOCAL size_t files_unseen_reads;

/* The real call is still to be made. */
#define NOT_MADE INT64_MIN

static void prepare_whole(const struct options *options, const struct request *request)
{
	struct destination destination = destination_of(options, request);

	destination_speed_up(&destination);
	destination_note(&destination);
}

/* The kernel reads what direct I/O left. An error after some bytes gives a short count. */
static long finish(struct request *request, struct outcome outcome)
{
	if (outcome.done == request->length)
		return (long)outcome.done;

	long more =
		request_transfer(request, SYS_preadv, outcome.done, request->length - outcome.done);

	if (more > 0)
		note_buffered(request->fd,
			      outcome.is_too_slow ? BUFFERED_AS_SLOW : BUFFERED_AS_FAILED,
			      (size_t)more);
	return more < 0 && !outcome.done ? more : (long)outcome.done + (more < 0 ? 0 : more);
}

static long read_direct(const struct options *options, struct request *request,
			struct record_pass *trial)
{
	uint64_t signals = signals_hold();
	long result = NOT_MADE;

	if (request_claim(request)) {
		struct destination destination = destination_of(options, request);
		struct outcome outcome = direct_read(options, request, &destination, trial);

		if (outcome.is_too_slow)
			destination_speed_up(&destination);
		destination_note(&destination);
		result = finish(request, outcome);
		request_settle(request, result < 0 ? 0 : (size_t)result);
	}
	signals_release(signals);
	return result;
}

/* Returns bytes, -errno or NOT_MADE. */
static long read_large(const struct settings *told, struct request *request)
{
	off_t left = request->file.st_size - request->offset;

	if (left < (off_t)LARGE_REQUEST)
		return NOT_MADE;
	request->length = least(request->length, (size_t)left);

	struct plan plan = choose(told, request);

	if (is_direct(plan.verdict) && !told->options.observe)
		return read_direct(&told->options, request, plan.trial);
	if (is_direct(plan.verdict))
		note_file(request->fd,
			  (struct event){ EVENT_READ_PREAD, .sum = { request->length } });
	else if (plan.verdict)
		note_buffered(request->fd, plan.verdict, request->length);
	prepare_whole(&told->options, request);
	return NOT_MADE;
}

ssize_t files_read(const struct call *call)
{
	const struct settings *told = settings();
	struct request request;
	long result = NOT_MADE;

	if (told && call->bytes >= LARGE_REQUEST && reads_are_tuned(&told->options) &&
	    request_begin(&request, call, O_RDONLY)) {
		result = read_large(told, &request);
		request_end(&request);
	}
	if (result != NOT_MADE) {
		files_unseen_reads = 0;
		return as_libc_result(result);
	}
	result = call->real(call);
	look_at_read(call, result);
	return result;
}
