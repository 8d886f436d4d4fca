/* Where a launcher keeps its record. */
#include "report/store.h"

#include <string.h>
#include <unistd.h>

#include "base/identity.h"
#include "base/record_file.h"
#include "base/sys.h"
#include "report/folders.h"
#include "report/prune.h"
#include "report/say.h"

static void copy_command(struct record_header *header, char **command)
{
	size_t used = 0;

	for (; *command && used < sizeof(header->command); command++) {
		copy_string(header->command + used, sizeof(header->command) - used, *command);
		used += strlen(header->command + used) + 1;
		header->command_words++;
	}
}

static char *path_in(const char *folder, uint64_t id)
{
	size_t size = strlen(folder) + 64;
	struct text path = text_on(must(malloc(size)), size);

	record_path(&path, folder, id);
	return path.data;
}

static bool live_in_folder(struct store *store, const char *folder,
			   const struct record_header *header)
{
	if (!folder || !folder_is_local(folder))
		return false;
	store->live_path = path_in(folder, header->id);
	if (record_create(store->live_path, header) == 0)
		store->record = record_map(store->live_path, header->id);
	if (store->record)
		return true;
	unlink(store->live_path);
	free(store->live_path);
	store->live_path = NULL;
	return false;
}

static bool live_in_memfd(struct store *store, const struct record_header *header)
{
	int fd = memfd_create("dunnage-record", MFD_CLOEXEC);

	if (fd >= 0 && record_fill(fd, header) == 0)
		store->record =
			sys_map(sizeof(struct record), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (!store->record) {
		close(fd);
		return false;
	}
	store->memfd = fd;
	store->live_path = format_string("/proc/%d/fd/%d", getpid(), fd);
	return true;
}

/* The job cannot reach this one, but the launcher's own readings still make a summary. */
static void live_in_own_memory(struct store *store, const struct record_header *header)
{
	store->record = must(sys_map(sizeof(struct record), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	memcpy(&store->record->header, header, sizeof(*header));
}

struct store store_open(const struct options *options, char **command)
{
	struct record_header header = { .has_launcher = true };
	struct store store = {
		.memfd = -1,
		.folder = options->dir ? format_string("%s", options->dir) : default_folder(true),
		.is_default_folder = !options->dir,
	};

	identify_run(&header, random_id(), (uint32_t)getpid(), options);
	copy_command(&header, command);
	if (store.folder) {
		if (make_folders(store.folder, options->dir ? 0777 : 0700) == -ENOTDIR &&
		    options->dir)
			die("--dir %s is not a folder.", store.folder);
		store.kept_path = path_in(store.folder, header.id);
	}
	if (live_in_folder(&store, store.folder, &header))
		return store;

	FREED char *temporary = private_temporary_folder(true);

	store.needs_publishing = store.folder != NULL;
	if (!live_in_folder(&store, temporary, &header) && !live_in_memfd(&store, &header))
		live_in_own_memory(&store, &header);
	return store;
}

int store_publish(const struct store *store)
{
	FREED char *draft = format_string("%s.draft", store->kept_path);
	int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return errno;

	ssize_t written = write(fd, store->record, sizeof(struct record));
	int error = written < 0 ? errno : written == sizeof(struct record) ? 0 : ENOSPC;

	if (close(fd) != 0 && !error)
		error = errno;
	if (!error && rename(draft, store->kept_path) != 0)
		error = errno;
	if (error)
		unlink(draft);
	return error;
}

void store_tidy(const struct store *store)
{
	if (store->needs_publishing && store->live_path && store->memfd < 0)
		unlink(store->live_path);
	if (store->is_default_folder && store->folder)
		prune(store->folder);
}

void store_discard(const struct store *store)
{
	if (store->live_path && store->memfd < 0)
		unlink(store->live_path);
}
