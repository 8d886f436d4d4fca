/* What an open file is, and what it lies on, asked so that no file server need answer. */
#include "rewrite/files/storage.h"

#include <stdatomic.h>

#include "base/sys.h"

/* As fstat gives it. libc's makedev is a call into libc. */
static dev_t device_number(uint64_t major, uint64_t minor)
{
	return (minor & 0xff) | major << 8 | (minor & ~(uint64_t)0xff) << 12;
}

/* On Lustre fstat asks the servers each time, and on NFS it flushes the file. */
bool glance_at_file(int fd, struct stat *file)
{
	struct statx brief = { 0 };
	long result = SYS(statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
			  STATX_TYPE | STATX_INO | STATX_SIZE, &brief);

	/* An old kernel, or a filter. */
	if (result < 0 && result != -EBADF)
		return sys_fstat(fd, file) == 0 && S_ISREG(file->st_mode);
	*file = (struct stat){
		.st_dev = device_number(brief.stx_dev_major, brief.stx_dev_minor),
		.st_ino = brief.stx_ino,
		.st_mode = brief.stx_mode,
		.st_size = (off_t)brief.stx_size,
	};
	return result == 0 && S_ISREG(file->st_mode);
}

/* fstatfs is a call to the server too, so each device's answer is kept. */
enum filesystem filesystem_of(int fd, const struct stat *file)
{
	static _Atomic uint64_t known[8]; /* a hash of the device, and below it the kind */
	uint64_t device = mix_key(1, file->st_dev) << 8;
	_Atomic uint64_t *slot = &known[device >> 61];
	uint64_t entry = *slot;
	struct statfs info = { 0 };

	if (entry >> 8 == device >> 8)
		return entry & 0xff;
	if (SYS(fstatfs, fd, &info) < 0)
		return FILESYSTEM_OTHER;
	*slot = device | filesystem_kind(&info);
	return filesystem_kind(&info);
}
