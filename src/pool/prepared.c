#include "pool/prepared.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "pool/files.h"

int prepared_create(struct arena *arena, const language_specs *added, prepared_stores *stores,
		    struct error *err)
{
	string_list names = language_spec_names(arena, added);

	LIST_EACH(name, names) {
		const struct language_spec *spec = language_spec_find(added, *name);

		if (!spec->prepare.count)
			continue;
		int fd = memfd_create("prepared", MFD_CLOEXEC | MFD_ALLOW_SEALING);
		if (fd < 0)
			return error_sys(err, "make a file in memory");
		*LIST_PUSH(arena, stores) = (struct prepared_store){ spec, fd };
	}
	return 0;
}

static int write_and_seal(int fd, const request_files *files, struct error *err)
{
	/* A worker may have been killed while it wrote. */
	if (ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_sys(err, "keep the files");
	LIST_EACH(file, *files)
		if (file_write_all(fd, &file->size, sizeof file->size) < 0 ||
		    file_write_all(fd, file->name, strlen(file->name) + 1) < 0 ||
		    file_write_all(fd, file->data, file->size) < 0)
			return error_sys(err, "keep the files");
	return files_fill_and_seal(fd, (struct bytes){ 0 }, err);
}

int prepared_fill(const struct prepared_store *store, prepared_maker *make, void *context,
		  struct error *err)
{
	request_files files = { 0 };
	int result = 0;

	/* This kind of lock belongs to a process, and so works on a descriptor that all share. */
	if (fcntl(store->fd, F_SETLKW, &(struct flock){ F_WRLCK }) < 0)
		return error_sys(err, "wait for another worker");
	if (!(fcntl(store->fd, F_GET_SEALS) & F_SEAL_WRITE)) {
		result = make(context, &files, err);
		result = result < 0 ? result : write_and_seal(store->fd, &files, err);
	}
	fcntl(store->fd, F_SETLK, &(struct flock){ F_UNLCK });
	return result;
}

int prepared_put(const struct prepared_store *store, int home_fd, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	size_t size = (size_t)lseek(store->fd, 0, SEEK_END);
	request_files files = { 0 };

	if (!size)
		return 0;
	char *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, store->fd, 0);
	if (start == MAP_FAILED)
		return error_sys(err, "read the prepared files");

	for (const char *at = start; at < start + size;) {
		struct request_file *file = LIST_PUSH(&arena, &files);

		memcpy(&file->size, at, sizeof file->size);
		file->name = at + sizeof file->size;
		file->data = file->name + strlen(file->name) + 1;
		at = file->data + file->size;
	}
	int result = files_put_compiled(home_fd, &files, err);
	munmap(start, size);
	return result;
}
