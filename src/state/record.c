#include "state/record.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "state/store.h"

#define INIT_FILE "init.json"

enum { FORMAT = 1, MAX_BYTES = 4 * JSON_MAX_BYTES };

/* These paths are removed and killed through, so a damaged file must not name any other. */
static const char *check_cgroup_path(const void *value)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = *(const char *const *)value;
	bool below = *path == '/' && text_starts(path_clean(&arena, path), CGROUP_ROOT "/");

	return below && !path_has_dotdot(path) ? NULL : "not a cgroup";
}

/* clang-format off */
static const struct oci_type dir_type = OCI_TYPE(cgroup_dir, NULL,
	OCI_VALUE(cgroup_dir, path, "path", .required = true, .check = check_cgroup_path),
	OCI_VALUE(cgroup_dir, controllers, "controllers"),
	OCI_VALUE(cgroup_dir, joined, "joined"),
	OCI_VALUE(cgroup_dir, made, "made"));

static const struct oci_type scope_type = OCI_TYPE(cgroup_scope, NULL,
	OCI_VALUE(cgroup_scope, unit, "unit", .required = true),
	OCI_VALUE(cgroup_scope, slice, "slice", .required = true),
	OCI_VALUE(cgroup_scope, manager, "manager"));

static const struct oci_type cgroup_type = OCI_TYPE(cgroup, NULL,
	OCI_VALUE(cgroup, mount, "mount", .required = true),
	OCI_NESTED(cgroup, scope, "scope", OCI_POINTER, scope_type),
	OCI_NESTED(cgroup, dirs, "dirs", OCI_LIST, dir_type));

static const struct oci_type record_type = OCI_TYPE(record, NULL,
	OCI_VALUE(record, version, "version", .required = true),
	OCI_VALUE(record, bundle, "bundle", .required = true),
	OCI_VALUE(record, created, "created", .required = true),
	OCI_VALUE(record, owner, "owner", .required = true),
	OCI_NESTED(record, profile, "profile", OCI_INLINE, profile_type, .required = true),
	OCI_NESTED(record, cgroup, "cgroup", OCI_INLINE, cgroup_type, .required = true),
	OCI_VALUE(record, first_id, "first_id"),
	OCI_VALUE(record, id_claim, "id_claim"),
	OCI_VALUE(record, foreground, "foreground"),
	OCI_VALUE(record, transient, "transient"),
	OCI_VALUE(record, monitored, "monitored"),
	OCI_VALUE(record, no_new_keyring, "no_new_keyring"),
	OCI_VALUE(record, chrooted, "chrooted"),
	OCI_VALUE(record, covered_mount, "covered_mount"),
	OCI_NESTED(record, config, "config", OCI_INLINE, oci_config_type, .required = true));

static const struct oci_type init_type = OCI_TYPE(record_init, NULL,
	OCI_VALUE(record_init, version, "version", .required = true),
	OCI_VALUE(record_init, pid, "pid", .required = true, .min = 1, .max = INT32_MAX),
	OCI_VALUE(record_init, start_time, "start_time", .required = true),
	OCI_VALUE(record_init, pidfd_inode, "pidfd_inode"),
	OCI_VALUE(record_init, sealed_network, "sealed_network"),
	OCI_VALUE(record_init, sealed_fd, "sealed_fd"),
	OCI_VALUE(record_init, asked_network, "asked_network"),
	OCI_NESTED(record_init, cgroup, "cgroup", OCI_INLINE, cgroup_type, .required = true));
/* clang-format on */

static int save(struct arena *arena, int dir_fd, const char *name, const struct oci_type *type,
		const void *object, struct error *err)
{
	const char *text = oci_to_text(arena, type, object, JSON_COMPACT);
	return file_replace(dir_fd, name, 0600, text, strlen(text), err);
}

static int check_version(const struct json_document *doc, struct error *err)
{
	for (const struct json_node *member = doc->root->child; member; member = member->next)
		if (text_equal(member->key, "version") && member->type == JSON_NUMBER &&
		    !text_equal(member->text, "1"))
			return error_set(
				err, ENOTSUP,
				"%s has format version %.20s; use the sbx-runtime that made "
				"the container, or a later one",
				doc->name, member->text);
	return 0;
}

static int load(struct arena *arena, int dir_fd, const char *name, const struct oci_type *type,
		void *out, struct error *err)
{
	struct file_text text = { 0 };
	struct json_error fault;

	memset(out, 0, type->size);
	TRY(file_read(arena, dir_fd, name, MAX_BYTES, &text, err));

	struct json_document doc = { name, text.data, text.size, .raw_strings = true };
	if (json_parse(arena, &doc, &fault) == 0) {
		TRY(check_version(&doc, err));
		if (oci_decode(&(struct oci_decoder){ arena, &doc }, doc.root, type, out, &fault) ==
		    0)
			return 0;
	}
	memset(out, 0, type->size);
	return error_set(err, EINVAL, "damaged state: %s; end the container with delete --force",
			 fault.text);
}

int record_save(struct arena *arena, int dir_fd, struct record *record, struct error *err)
{
	record->version = FORMAT;
	return save(arena, dir_fd, STORE_RECORD, &record_type, record, err);
}

int record_save_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err)
{
	init->version = FORMAT;
	return save(arena, dir_fd, INIT_FILE, &init_type, init, err);
}

int record_load(struct arena *arena, int dir_fd, struct record *record, struct error *err)
{
	return load(arena, dir_fd, STORE_RECORD, &record_type, record, err);
}

int record_load_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err)
{
	return load(arena, dir_fd, INIT_FILE, &init_type, init, err);
}
