/* read and pread: offsets, cancellation, and the real call for whatever direct I/O leaves. */
#include "base/sys.h"
#include "rewrite/files/choice.h"
#include "rewrite/files/direct.h"
#include "rewrite/files/files.h"
#include "rewrite/files/helper.h"

static bool goes_direct(const struct settings *told, struct request *request, size_t count)
{
	if (!range_suits_direct(request, count))
		return false;
	if (told->options.observe)
		note_direct_read(false, request, request->length, 0);
	return !told->options.observe;
}

/* As in the kernel, an error after some bytes gives a short count and no errno. */
static ssize_t finish(pread_function *real, const struct request *request, size_t done)
{
	if (done == request->length)
		return (ssize_t)done;

	int saved_errno = errno;
	ssize_t more = real(request->fd, request->buffer + done, request->length - done,
			    request->offset + (off_t)done);

	if (more < 0 && !done)
		return more;
	errno = saved_errno;
	return (ssize_t)done + (more < 0 ? 0 : more);
}

ssize_t files_pread(pread_function *real, int fd, void *buffer, size_t count, off_t offset)
{
	const struct settings *told = settings();
	struct request request = { .fd = fd, .buffer = buffer, .offset = offset };

	if (!told || !file_suits_direct(told, &request) || !goes_direct(told, &request, count))
		return real(fd, buffer, count, offset);
	/* The cancellation point, while nothing is held. */
	if (real(fd, buffer, 0, offset) < 0)
		return -1;

	uint64_t signals = signals_hold();
	size_t done = direct_read(&told->options, &request);

	signals_release(signals);
	return finish(real, &request, done);
}

/* One atomic step, so that threads and processes that share the offset get distinct bytes. */
static bool claim_range(struct request *request)
{
	long end = SYS(lseek, request->fd, request->length, SEEK_CUR);

	request->offset = end - (off_t)request->length;
	return end >= 0;
}

ssize_t files_read(read_function *real, pread_function *real_pread, int fd, void *buffer,
		   size_t count)
{
	const struct settings *told = settings();
	struct request request = { .fd = fd, .buffer = buffer };

	if (!told || !file_suits_direct(told, &request))
		return real(fd, buffer, count);
	request.offset = SYS(lseek, fd, 0, SEEK_CUR);
	if (!goes_direct(told, &request, count))
		return real(fd, buffer, count);
	/* The cancellation point, while nothing is held. */
	if (real(fd, buffer, 0) < 0)
		return -1;

	uint64_t signals = signals_hold();
	bool is_claimed = claim_range(&request);
	size_t done = is_claimed ? direct_read(&told->options, &request) : 0;

	signals_release(signals);
	if (!is_claimed)
		return real(fd, buffer, count);

	ssize_t result = finish(real_pread, &request, done);
	size_t unread = request.length - (size_t)(result < 0 ? 0 : result);

	if (unread)
		SYS(lseek, fd, -(off_t)unread, SEEK_CUR);
	return result;
}
