/*
 * The store of images, which cmd/sbx-image fills.
 *
 *     store.json             the version of this format
 *     names/HASH             a struct image_name; HASH is the SHA-256 of the name
 *     images/ID/image.json   a struct image; ID is the SHA-256 of the image's OCI configuration
 *     images/ID/pin-*        a symbolic link to the files of each snapshot that needs the image
 *     layers/ID/files/       a layer, as overlayfs takes it; ID is the SHA-256 of its plain tar
 *     layers/ID/layer.json   a struct image_layer
 *     tmp/                   pulls under way, and what is being deleted
 *
 * Everything is completed in tmp/ and then renamed into place.  A run holds a shared flock() on
 * images/ID.  An image with no name, pin or lock is unused, and so is a layer of no used image.
 */
#pragma once

#include "base/error.h"
#include "json/schema.h"

#define IMAGE_VARIABLE "SBX_IMAGE_DIR"

enum { IMAGE_MAX_LAYERS = 127, IMAGE_MAX_NAME = 4096 };

/* How an image wants to be run.  The JSON keys are those of the OCI image specification. */
struct image_settings {
	string_list env, entrypoint, cmd;
	const char *user, *workdir; /* NULL if the image names none */
};

struct image {
	const char *id;     /* 64 hexadecimal digits */
	string_list layers; /* their ids, the lowest first */
	uint64_t bytes;     /* of the layers' plain tar archives together */
	struct image_settings settings;
};

struct image_layer {
	const char *blob; /* the SHA-256 of the file, perhaps compressed, that it was fetched as */
	uint64_t bytes;
};

struct image_name {
	const char *name, *id, *pulled;
	uint64_t bytes;
};

typedef LIST(struct image_name) image_names;

extern const struct schema image_settings_schema, image_schema, image_layer_schema,
	image_name_schema;

/* Returns whether `text` is a SHA-256 in lower-case hexadecimal, and so is safe in a path. */
bool image_is_id(const char *text);

/* Does the same as image_is_id(), as the `check` of a JSON field. */
const char *image_check_id(const void *value);

/* Returns the path of the store: $SBX_IMAGE_DIR, or the default for this user. */
const char *image_dir(struct arena *arena, bool rootless);

/* Opens the store, creating it if needed, and returns it with the flock() `lock`. */
int image_open_store(struct arena *arena, const char *dir, int lock, struct error *err);

/* Returns the name under which a source is stored.  It has an absolute path, if it has a path. */
const char *image_name_of(struct arena *arena, const char *source);

/* Returns the path of the file that records `name`.  "x" and "x:latest" are the same name. */
const char *image_name_path(struct arena *arena, const char *dir, const char *name);

/* Reads an image, and returns a descriptor that keeps it in the store.  ENOENT: it is absent. */
int image_lock(struct arena *arena, const char *dir, const char *name, struct image *image,
	       struct error *err);

/* Does the same as image_lock(), by the image's id. */
int image_lock_id(struct arena *arena, const char *dir, const char *id, struct image *image,
		  struct error *err);

/* Keeps a locked image in the store for as long as the absolute path `holder` exists. */
int image_pin(struct arena *arena, int image_fd, const char *holder, struct error *err);

/*
 * Runs sbx-image to fetch `source` and store it as `name`.  Shows the progress if stderr is a
 * terminal.
 */
int image_pull(struct arena *arena, const char *dir, const char *source, const char *name,
	       struct error *err);

/* Appends the store's names to `list`, sorted.  Skips unreadable ones with a warning. */
int image_list(struct arena *arena, const char *dir, image_names *list, struct error *err);

/* Removes a name.  The image's files stay until image_sweep(). */
int image_remove(struct arena *arena, const char *dir, const char *name, struct error *err);

/* Removes all that is unused, unless `dry`, and appends its paths to `swept`. */
int image_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		struct error *err);

/* Calls image_sweep(), and only warns if it fails. */
void image_tidy(struct arena *arena, const char *dir);
