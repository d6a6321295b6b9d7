#include "storage/image.h"

#include <fcntl.h>
#include <sha2.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/libexec.h"
#include "kernel/spawn.h"
#include "storage/storage.h"
#include "json/document.h"

enum { FORMAT = 1 };

struct description {
	uint32_t version;
};

bool image_is_id(const char *text)
{
	return strspn(text, "0123456789abcdef") == 64 && !text[64];
}

const char *image_check_id(const void *value)
{
	return image_is_id(*(const char *const *)value) ? NULL : "expected a SHA-256";
}

static const char *check_version(const void *value)
{
	return *(const uint32_t *)value == FORMAT ? NULL :
						    "it is from a later sbx-runtime; upgrade";
}

/* clang-format off */
static const struct schema description_schema = SCHEMA(description, NULL,
	FIELD_VALUE(description, version, "version", .required = true, .check = check_version));

const struct schema image_settings_schema = SCHEMA(image_settings, NULL,
	FIELD_VALUES(image_settings, env, "Env"),
	FIELD_VALUES(image_settings, entrypoint, "Entrypoint"),
	FIELD_VALUES(image_settings, cmd, "Cmd"),
	FIELD_VALUE(image_settings, user, "User"),
	FIELD_VALUE(image_settings, workdir, "WorkingDir"));

const struct schema image_schema = SCHEMA(image, NULL,
	FIELD_VALUE(image, id, "id", .required = true, .check = image_check_id),
	FIELD_VALUES(image, layers, "layers", .check = image_check_id),
	FIELD_VALUE(image, bytes, "bytes", .required = true),
	FIELD_NESTED(image, settings, "config", FIELD_INLINE, image_settings_schema));

const struct schema image_layer_schema = SCHEMA(image_layer, NULL,
	FIELD_VALUE(image_layer, blob, "blob", .required = true, .check = image_check_id),
	FIELD_VALUE(image_layer, bytes, "bytes", .required = true));

const struct schema image_name_schema = SCHEMA(image_name, NULL,
	FIELD_VALUE(image_name, id, "id", .required = true, .check = image_check_id),
	FIELD_VALUE(image_name, name, "name", .required = true),
	FIELD_VALUE(image_name, pulled, "pulled", .required = true),
	FIELD_VALUE(image_name, bytes, "bytes", .required = true));
/* clang-format on */

const char *image_dir(struct arena *arena, bool rootless)
{
	return storage_path(arena, rootless, IMAGE_VARIABLE, "images");
}

/* Lays out a new store.  Two processes may do so at once. */
static int create_store(struct arena *arena, int store_fd, struct error *err)
{
	static const char *const subdirectories[] = { "names", "images", "layers", "tmp" };
	const char *text = schema_to_text(arena, &description_schema,
					  &(struct description){ FORMAT }, JSON_PRETTY);

	ARRAY_EACH(name, subdirectories)
		if (mkdirat(store_fd, *name, 0700) < 0 && errno != EEXIST)
			return error_sys(err, "make the directory %s for images", *name);
	return file_replace(store_fd, "store.json", 0600, text, strlen(text), err);
}

int image_open_store(struct arena *arena, const char *dir, int lock, struct error *err)
{
	AUTO_FD int fd = storage_open(dir, IMAGE_VARIABLE, lock, err);
	TRY(fd);

	int result = document_load(arena, path_from(arena, dir, "store.json"), &description_schema,
				   &(struct description){ 0 }, err);
	TRY(result == -ENOENT ? create_store(arena, fd, err) : result);
	return fd_take(&fd);
}

const char *image_name_of(struct arena *arena, const char *source)
{
	static const char *const with_path[] = { "oci:", "oci-archive:", "docker-archive:" };

	ARRAY_EACH(prefix, with_path) {
		if (!text_starts(source, *prefix))
			continue;
		const char *rest = source + strlen(*prefix), *tag = strchrnul(rest, ':');
		AUTO_FREE char *cwd = getcwd(NULL, 0);
		const char *path = path_from(arena, cwd ?: "/",
					     arena_printf(arena, "%.*s", (int)(tag - rest), rest));

		return arena_printf(arena, "%s%s%s", *prefix, path_clean(arena, path), tag);
	}
	return source;
}

const char *image_name_path(struct arena *arena, const char *dir, const char *name)
{
	char hash[SHA256_DIGEST_STRING_LENGTH];
	const char *full = image_name_of(arena, name), *tag = strrchr(full, ':');
	size_t length = text_equal(tag, ":latest") ? (size_t)(tag - full) : strlen(full);

	return arena_printf(arena, "%s/names/%s", dir,
			    SHA256Data((const uint8_t *)full, length, hash));
}

static int not_found(const char *dir, const char *name, struct error *err)
{
	return error_set(err, ENOENT, "there is no image \"%.200s\" in %s; see `image list`", name,
			 dir);
}

/* The caller holds the store's lock. */
static int lock_id(struct arena *arena, const char *dir, const char *id, struct image *image,
		   struct error *err)
{
	const char *path = arena_printf(arena, "%s/images/%s", dir, id);

	TRY(document_load(arena, path_from(arena, path, "image.json"), &image_schema, image, err));
	return storage_lock_dir(path, LOCK_SH, err);
}

int image_lock(struct arena *arena, const char *dir, const char *name, struct image *image,
	       struct error *err)
{
	struct image_name entry = { 0 };

	AUTO_FD int store_fd = image_open_store(arena, dir, LOCK_SH, err);
	TRY(store_fd);
	if (document_load(arena, image_name_path(arena, dir, name), &image_name_schema, &entry,
			  err) < 0)
		return err->code == ENOENT ? not_found(dir, name, err) : -err->code;
	return lock_id(arena, dir, entry.id, image, err);
}

int image_lock_id(struct arena *arena, const char *dir, const char *id, struct image *image,
		  struct error *err)
{
	AUTO_FD int store_fd = image_open_store(arena, dir, LOCK_SH, err);
	TRY(store_fd);
	int fd = lock_id(arena, dir, id, image, err);
	return fd == -ENOENT ? not_found(dir, arena_printf(arena, "sha256:%s", id), err) : fd;
}

int image_pin(struct arena *arena, int image_fd, const char *holder, struct error *err)
{
	char hash[SHA256_DIGEST_STRING_LENGTH];
	const char *name = arena_printf(arena, "pin-%s",
					SHA256Data((const uint8_t *)holder, strlen(holder), hash));

	if ((symlinkat(holder, image_fd, name) < 0 && errno != EEXIST) || fsync(image_fd) < 0)
		return error_sys(err, "keep the image for %s", holder);
	return 0;
}

int image_pull(struct arena *arena, const char *dir, const char *source, const char *name,
	       struct error *err)
{
	const char *argv[] = { libexec_path(arena, "sbx-image"), dir, source, name, NULL };
	struct error reported;

	if (access(argv[0], X_OK) < 0)
		return error_set(err, ENOTSUP,
				 "pulling an image needs %s; build the runtime with libarchive and "
				 "OpenSSL, and install it again",
				 argv[0]);
	AUTO_FD int error_fd = memfd_create("error", MFD_CLOEXEC);
	if (error_fd < 0)
		return error_sys(err, "pull %.200s", source);

	struct spawn spawn = {
		argv[0],
		argv,
		(const char *const *)environ,
		.input = "",
		.dies_with_caller = true,
		.passed_fds = (const int[]){ error_fd, STDERR_FILENO },
		.passed_count = isatty(STDERR_FILENO) ? 2 : 1,
	};
	if (spawn_run(&spawn, err) == 0)
		return 0;
	if (pread(error_fd, &reported, sizeof reported, 0) == sizeof reported)
		*err = reported;
	return error_wrap(err, "pull %.200s", source);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct image_name *)a)->name, ((const struct image_name *)b)->name);
}

int image_list(struct arena *arena, const char *dir, image_names *list, struct error *err)
{
	string_list files = { 0 };

	AUTO_FD int store_fd = image_open_store(arena, dir, LOCK_EX, err);
	TRY(store_fd);
	TRY(storage_list(arena, path_from(arena, dir, "names"), &files, err));
	LIST_EACH(file, files) {
		struct image_name entry = { 0 };

		if (document_load(arena, arena_printf(arena, "%s/names/%s", dir, *file),
				  &image_name_schema, &entry, err) == 0)
			*LIST_PUSH(arena, list) = entry;
		else
			log_write(LOG_WARNING, "%s", err->text);
	}
	if (list->count)
		qsort(list->items, list->count, sizeof *list->items, compare_names);
	return 0;
}

int image_remove(struct arena *arena, const char *dir, const char *name, struct error *err)
{
	const char *path = image_name_path(arena, dir, name);

	AUTO_FD int store_fd = image_open_store(arena, dir, LOCK_SH, err);
	TRY(store_fd);
	if (unlink(path) < 0)
		return errno == ENOENT ? not_found(dir, name, err) :
					 error_sys(err, "remove %s", path);
	return 0;
}
