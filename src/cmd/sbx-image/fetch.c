/* Has skopeo copy an image into an OCI layout, and reads the JSON files of that layout. */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-image/internal.h"
#include "kernel/spawn.h"
#include "storage/storage.h"
#include "json/document.h"

#define DIGEST_PREFIX "sha256:"

struct descriptor {
	const char *digest;
};

/* index.json has `manifests`, and a manifest has the other two. */
struct manifest {
	LIST(struct descriptor) manifests, layers;
	struct descriptor config;
};

struct rootfs {
	string_list diff_ids;
};

struct configuration {
	const char *os;
	struct rootfs rootfs;
	struct image_settings settings;
};

static const char *check_digest(const void *value)
{
	const char *digest = *(const char *const *)value;

	return text_starts(digest, DIGEST_PREFIX) && image_is_id(digest + strlen(DIGEST_PREFIX)) ?
		       NULL :
		       "expected a SHA-256 digest";
}

/* clang-format off */
static const struct schema descriptor_schema = SCHEMA(descriptor, NULL,
	FIELD_VALUE(descriptor, digest, "digest", .required = true, .check = check_digest));

static const struct schema index_schema = SCHEMA(manifest, NULL,
	FIELD_NESTED(manifest, manifests, "manifests", FIELD_LIST, descriptor_schema));

static const struct schema manifest_schema = SCHEMA(manifest, NULL,
	FIELD_NESTED(manifest, config, "config", FIELD_INLINE, descriptor_schema, .required = true),
	FIELD_NESTED(manifest, layers, "layers", FIELD_LIST, descriptor_schema));

static const struct schema rootfs_schema = SCHEMA(rootfs, NULL,
	FIELD_VALUES(rootfs, diff_ids, "diff_ids", .check = check_digest));

static const struct schema configuration_schema = SCHEMA(configuration, NULL,
	FIELD_VALUE(configuration, os, "os"),
	FIELD_NESTED(configuration, rootfs, "rootfs", FIELD_INLINE, rootfs_schema, .required = true),
	FIELD_NESTED(configuration, settings, "config", FIELD_INLINE, image_settings_schema));
/* clang-format on */

static const char *id_of(const char *digest)
{
	return digest + strlen(DIGEST_PREFIX);
}

/* Returns a source as skopeo wants it, with a transport first. */
static const char *with_transport(struct arena *arena, const char *source)
{
	static const char *const transports[] = { "oci:", "oci-archive:", "docker-archive:",
						  "containers-storage:", "docker://" };

	ARRAY_EACH(transport, transports)
		if (text_starts(source, *transport))
			return source;
	if (!text_starts(source, "docker-daemon:"))
		return arena_printf(arena, "docker://%s", source);

	/* For Docker's images, skopeo does not assume the tag. */
	bool tagged = strchr(basename(strchr(source, ':') + 1), ':');
	return tagged ? source : arena_printf(arena, "%s:latest", source);
}

/*
 * Creates an empty file for each layer in the store, under the digests that the layer is known by.
 * skopeo does not copy a blob whose file exists.
 */
static int mark_stored_layers(struct arena *arena, const char *dir, int blobs_fd, struct error *err)
{
	string_list ids = { 0 };

	TRY(storage_list(arena, path_from(arena, dir, "layers"), &ids, err));
	LIST_EACH(id, ids) {
		struct image_layer layer = { 0 };

		TRY(document_load(arena, arena_printf(arena, "%s/layers/%s/layer.json", dir, *id),
				  &image_layer_schema, &layer, err));
		const char *const names[] = { *id, layer.blob };
		ARRAY_EACH(name, names)
			if (mknodat(blobs_fd, *name, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
				return error_sys(err, "prepare the download");
	}
	return 0;
}

/* Runs in skopeo's process, whose descriptor 3 is for its progress bars. */
static int prepare_skopeo(const void *max_bytes, struct error *err)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0)
		return error_sys(err, "limit the download");
	limit.rlim_cur = MIN(limit.rlim_cur, *(const uint64_t *)max_bytes);
	if (setrlimit(RLIMIT_FSIZE, &limit) < 0)
		return error_sys(err, "limit the download");
	if (isatty(3))
		dup2(3, STDOUT_FILENO);
	return 0;
}

static int run_skopeo(struct arena *arena, const char *work, const char *source, uint64_t max_bytes,
		      struct error *err)
{
	const char *argv[] = { "skopeo",
			       arena_printf(arena, "--tmpdir=%s", work),
			       "copy",
			       isatty(PROGRESS_FD) ? "--quiet=false" : "--quiet",
			       "--remove-signatures",
			       "--dest-oci-accept-uncompressed-layers",
			       with_transport(arena, source),
			       arena_printf(arena, "oci:%s/layout:image", work),
			       NULL };
	struct spawn spawn = {
		argv[0],
		argv,
		(const char *const *)environ,
		.input = "",
		.dies_with_caller = true,
		.passed_fds = &(const int){ PROGRESS_FD },
		.passed_count = 1,
		.confine = prepare_skopeo,
		.context = &max_bytes,
	};

	if (strchr(work, ':'))
		return error_set(err, EINVAL, "skopeo cannot write to a path with a colon; set %s",
				 IMAGE_VARIABLE);
	if (spawn_run(&spawn, err) == 0)
		return 0;
	if (strstr(err->text, "file too large"))
		return error_too_large(err);
	return strstr(err->text, "status 127") ? error_add(err, "install skopeo") : -err->code;
}

static int read_blob(struct arena *arena, const struct fetched *fetched, const char *digest,
		     const struct schema *schema, void *out, struct error *err)
{
	return document_load(arena, path_from(arena, fetched->blob_dir, id_of(digest)), schema, out,
			     err);
}

static int read_layout(struct arena *arena, const char *layout, struct fetched *fetched,
		       struct error *err)
{
	struct manifest index = { 0 }, manifest = { 0 };
	struct configuration config = { 0 };

	TRY(document_load(arena, path_from(arena, layout, "index.json"), &index_schema, &index,
			  err));
	if (index.manifests.count != 1)
		return error_set(err, EPROTO, "skopeo wrote %zu images", index.manifests.count);
	TRY(read_blob(arena, fetched, index.manifests.items[0].digest, &manifest_schema, &manifest,
		      err));
	if (read_blob(arena, fetched, manifest.config.digest, &configuration_schema, &config, err) <
	    0)
		return error_wrap(err, "the image's configuration");

	if (config.os && !text_equal(config.os, "linux"))
		return error_set(err, ENOTSUP, "the image is for %.32s, not Linux", config.os);
	if (manifest.layers.count != config.rootfs.diff_ids.count)
		return error_set(
			err, EINVAL,
			"the image's manifest has %zu layers, but its configuration has %zu",
			manifest.layers.count, config.rootfs.diff_ids.count);
	if (manifest.layers.count > IMAGE_MAX_LAYERS)
		return error_set(err, E2BIG, "the image has %zu layers, and the limit is %d",
				 manifest.layers.count, IMAGE_MAX_LAYERS);

	fetched->image.id = id_of(manifest.config.digest);
	fetched->image.settings = config.settings;
	LIST_EACH(digest, config.rootfs.diff_ids)
		*LIST_PUSH(arena, &fetched->image.layers) = id_of(*digest);
	LIST_EACH(layer, manifest.layers)
		*LIST_PUSH(arena, &fetched->blobs) = id_of(layer->digest);
	return 0;
}

int fetch(struct arena *arena, const char *dir, const char *work, const char *source,
	  uint64_t max_bytes, struct fetched *fetched, struct error *err)
{
	const char *layout = path_from(arena, work, "layout");

	fetched->blob_dir = path_from(arena, layout, "blobs/sha256");
	AUTO_FD int blobs_fd = file_open_private_dir(fetched->blob_dir, err);
	TRY(blobs_fd);
	TRY(mark_stored_layers(arena, dir, blobs_fd, err));
	TRY(run_skopeo(arena, work, source, max_bytes, err));
	return read_layout(arena, layout, fetched, err);
}
