/* /dev/shm: its size, and how much of it the job has asked for. */
#include "base/shm_mount.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/folder.h"
#include "base/sys.h"

/* Files are stamped by a clock that lags by up to a tick. */
#define CLOCK_LAG_NS (10 * NS_PER_MS)
/* What tmpfs adds to the size of a folder for each name. */
#define ENTRY_SIZE 20U

bool shm_mount_read(struct shm_mount *mount)
{
	struct statfs space = { 0 };
	struct stat folder;

	if (sys_stat(SHM_FOLDER, &folder) != 0 || SYS(statfs, SHM_FOLDER, &space) != 0)
		return false;
	*mount = (struct shm_mount){ folder.st_dev, space.f_blocks * (uint64_t)space.f_bsize,
				     space.f_bavail * (uint64_t)space.f_bsize,
				     (uint64_t)folder.st_size / ENTRY_SIZE };
	return space.f_type == TMPFS_MAGIC && mount->size;
}

int shm_folder_open(void)
{
	return sys_open(SHM_FOLDER, O_RDONLY | O_DIRECTORY);
}

bool changed_since(const struct stat *file, uint64_t ns)
{
	return (uint64_t)file->st_ctim.tv_sec * NS_PER_S + (uint64_t)file->st_ctim.tv_nsec >= ns;
}

struct scan {
	uint64_t mount_size;
	uint64_t since_ns;
	uint64_t except_inode;
	uid_t user;
	struct shm_files files;
};

static bool add_file(int folder, const struct dirent64 *entry, void *context)
{
	struct scan *scan = context;
	struct stat file;

	if (entry->d_type != DT_REG || sys_stat_at(folder, entry->d_name, &file) != 0 ||
	    file.st_ino == scan->except_inode)
		return true;
	if (file.st_uid != scan->user || !changed_since(&file, scan->since_ns)) {
		scan->files.of_others += allocated_bytes(&file);
		return true;
	}
	scan->files.allocated += allocated_bytes(&file);

	uint64_t holes = least(hole_bytes(&file), (uint64_t)1 << 48);

	scan->files.holes += holes;
	if ((uint64_t)file.st_size > scan->mount_size)
		scan->files.unfillable += holes;
	return true;
}

struct shm_files shm_files_scan(const struct shm_mount *mount, uint64_t since_ns,
				uint64_t except_inode)
{
	struct scan scan = { mount->size, since_ns - CLOCK_LAG_NS, except_inode,
			     (uid_t)SYS(geteuid) };
	int folder = shm_folder_open();

	if (folder >= 0) {
		for_each_dirent(folder, add_file, &scan);
		sys_close(folder);
	}
	return scan.files;
}

uint64_t shm_held_by_others(const struct shm_mount *mount, const struct shm_files *files,
			    const struct record_header *header)
{
	uint64_t used = mount->size - mount->free;
	bool is_known = header && header->shm.device == mount->device;

	/* A later file of another user's shows only in the scan, and one with no name never. */
	return least(greatest(is_known ? header->shm.used_at_start : 0, files->of_others),
		     used - least(used, files->allocated));
}
