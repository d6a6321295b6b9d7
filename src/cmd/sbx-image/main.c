/* sbx-image STORE SOURCE NAME: pulls SOURCE into the store, under NAME. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-image/internal.h"
#include "storage/storage.h"
#include "json/document.h"

struct pull {
	struct arena *arena;
	const char *dir, *source, *name;
	uint64_t max_bytes;
	bool shows_progress;

	const char *work; /* the pull's directory in tmp/, laid out like the store */
	int work_fd;
	struct fetched fetched;
	string_list made; /* the paths in `work` to move into the store, in that order */
};

static int write_json(const struct pull *p, const char *path, const struct schema *schema,
		      const void *object, struct error *err)
{
	const char *text = schema_to_text(p->arena, schema, object, JSON_PRETTY);
	return file_replace(p->work_fd, path, 0600, text, strlen(text), err);
}

static int make_dir(const struct pull *p, const char *path, struct error *err)
{
	int fd = mkdirat(p->work_fd, path, 0700) < 0 ?
			 -1 :
			 openat(p->work_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? error_sys(err, "make %s/%s", p->work, path) : fd;
}

static int add_dir(const struct pull *p, const char *path, struct error *err)
{
	AUTO_FD int fd = make_dir(p, path, err);
	return fd < 0 ? fd : 0;
}

/* Reads a layer's description from the store, or from this pull.  Returns whether it is there. */
static bool find_layer(const struct pull *p, const char *id, struct image_layer *layer)
{
	const char *const places[] = { p->dir, p->work };

	ARRAY_EACH(place, places)
		if (document_load(p->arena,
				  arena_printf(p->arena, "%s/layers/%s/layer.json", *place, id),
				  &image_layer_schema, layer, &(struct error){ 0 }) == 0)
			return true;
	return false;
}

static int add_layer(struct pull *p, size_t index, struct error *err)
{
	struct image *image = &p->fetched.image;
	const char *id = image->layers.items[index];
	const char *path = arena_printf(p->arena, "layers/%s", id);
	const char *blob = path_from(p->arena, p->fetched.blob_dir, p->fetched.blobs.items[index]);
	struct image_layer layer = { 0 };

	if (!find_layer(p, id, &layer)) {
		if (p->shows_progress)
			dprintf(PROGRESS_FD, "Unpacking layer %zu of %zu\n", index + 1,
				image->layers.count);
		TRY(add_dir(p, path, err));
		AUTO_FD int files_fd = make_dir(p, path_from(p->arena, path, "files"), err);
		TRY(files_fd);
		layer.blob = p->fetched.blobs.items[index];
		TRY(layer_unpack(blob, id, files_fd, p->max_bytes - image->bytes, &layer.bytes,
				 err));
		TRY(write_json(p, path_from(p->arena, path, "layer.json"), &image_layer_schema,
			       &layer, err));
		*LIST_PUSH(p->arena, &p->made) = path;
		unlink(blob); /* at once, so that the kernel need not write it to the disk */
	}
	image->bytes += layer.bytes;
	return image->bytes > p->max_bytes ? error_too_large(err) : 0;
}

static int add_descriptions(struct pull *p, struct error *err)
{
	const struct image *image = &p->fetched.image;
	const char *path = arena_printf(p->arena, "images/%s", image->id);
	char now[CLOCK_STAMP_SIZE];

	TRY(add_dir(p, path, err));
	TRY(write_json(p, path_from(p->arena, path, "image.json"), &image_schema, image, err));
	*LIST_PUSH(p->arena, &p->made) = path;

	clock_stamp(now);
	path = image_name_path(p->arena, ".", p->name);
	*LIST_PUSH(p->arena, &p->made) = path;
	return write_json(p, path, &image_name_schema,
			  &(struct image_name){ p->name, image->id, now, image->bytes }, err);
}

/* Moves the layers, the image and last its name into the store, once they are on the disk. */
static int commit(const struct pull *p, struct error *err)
{
	if (syncfs(p->work_fd) < 0)
		return error_sys(err, "write to %s", p->dir);

	AUTO_FD int store_fd = image_open_store(p->arena, p->dir, LOCK_SH, err);
	TRY(store_fd);
	/* ENOTEMPTY or EEXIST: another pull has stored the same layer or image. */
	LIST_EACH(path, p->made)
		if (renameat(p->work_fd, *path, store_fd, *path) < 0 && errno != ENOTEMPTY &&
		    errno != EEXIST)
			return error_sys(err, "write %s/%s", p->dir, *path);
	return 0;
}

static int pull(struct pull *p, struct error *err)
{
	static const char *const subdirectories[] = { "layers", "images", "names" };

	AUTO_FD int store_fd = image_open_store(p->arena, p->dir, LOCK_SH, err);
	TRY(store_fd);
	/* This lock keeps a sweep from removing the stored layers that the image will share. */
	AUTO_FD int layers_fd =
		storage_lock_dir(path_from(p->arena, p->dir, "layers"), LOCK_SH, err);
	TRY(layers_fd);
	AUTO_FD int work_fd =
		storage_make_dir(p->arena, path_from(p->arena, p->dir, "tmp/pull-"), &p->work, err);
	TRY(p->work_fd = work_fd);
	fd_drop(&store_fd);

	ARRAY_EACH(name, subdirectories)
		TRY(add_dir(p, *name, err));
	TRY(fetch(p->arena, p->dir, p->work, p->source, p->max_bytes, &p->fetched, err));
	for (size_t i = 0; i < p->fetched.image.layers.count; i++)
		if (add_layer(p, i, err) < 0)
			return error_wrap(err, "layer %zu", i + 1);
	TRY(add_descriptions(p, err));
	return commit(p, err);
}

static int check_request(struct pull *p, struct error *err)
{
	const char *size = getenv(SIZE_VARIABLE);

	if (size && *size && number_parse_size(size, &p->max_bytes, err) < 0)
		return error_wrap(err, SIZE_VARIABLE);
	if (!*p->name || strlen(p->name) > IMAGE_MAX_NAME ||
	    strcmp(text_printable(p->arena, p->name), p->name) != 0)
		return error_set(err, EINVAL, "an image's name is 1 to %d bytes of printable UTF-8",
				 IMAGE_MAX_NAME);
	return 0;
}

int main(int argc, char **argv)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err = { 0 };

	if (argc != 4) {
		fputs("sbx-image: this program is for sbx-runtime to call\n", stderr);
		return 2;
	}
	struct pull p = { &arena,
			  argv[1],
			  argv[2],
			  image_name_of(&arena, argv[3]),
			  DEFAULT_MAX_BYTES,
			  isatty(PROGRESS_FD) };

	if (!p.shows_progress) /* keeps that number from being reused */
		dup2(STDIN_FILENO, PROGRESS_FD);
	signal(SIGPIPE, SIG_IGN);
	umask(077);

	int result = check_request(&p, &err);
	if (result == 0)
		result = pull(&p, &err);
	if (result < 0)
		file_write_all(ERROR_FD, &err, sizeof err);
	if (p.work)
		image_tidy(&arena, p.dir);
	return result < 0;
}
