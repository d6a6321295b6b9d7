#include "state/record.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "state/store.h"

#define INIT_FILE "init.json"

enum { FORMAT = 1, MAX_BYTES = 4 * JSON_MAX_BYTES };

/*
 * Checks that a path is below the cgroup mount.  `delete` kills the processes in these directories
 * and removes them, so a damaged record must not be able to name any other.
 */
static const char *check_cgroup_path(const void *value)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = *(const char *const *)value;
	bool below = *path == '/' && text_starts(path_clean(&arena, path), CGROUP_ROOT "/");

	return below && !path_has_dotdot(path) ? NULL : "not a cgroup";
}

/* clang-format off */
static const struct schema dir_schema = SCHEMA(cgroup_dir, NULL,
	FIELD_VALUE(cgroup_dir, path, "path", .required = true, .check = check_cgroup_path),
	FIELD_VALUE(cgroup_dir, controllers, "controllers"),
	FIELD_VALUE(cgroup_dir, joined, "joined"),
	FIELD_VALUE(cgroup_dir, made, "made"));

static const struct schema scope_schema = SCHEMA(cgroup_scope, NULL,
	FIELD_VALUE(cgroup_scope, unit, "unit", .required = true),
	FIELD_VALUE(cgroup_scope, slice, "slice", .required = true),
	FIELD_VALUE(cgroup_scope, manager, "manager"));

static const struct schema cgroup_schema = SCHEMA(cgroup, NULL,
	FIELD_VALUE(cgroup, mount, "mount", .required = true),
	FIELD_NESTED(cgroup, scope, "scope", FIELD_POINTER, scope_schema),
	FIELD_NESTED(cgroup, dirs, "dirs", FIELD_LIST, dir_schema));

static const struct schema record_schema = SCHEMA(record, NULL,
	FIELD_VALUE(record, version, "version", .required = true),
	FIELD_VALUE(record, protocol, "protocol"),
	FIELD_VALUE(record, bundle, "bundle", .required = true),
	FIELD_VALUE(record, created, "created", .required = true),
	FIELD_VALUE(record, owner, "owner", .required = true),
	FIELD_NESTED(record, profile, "profile", FIELD_INLINE, profile_schema, .required = true),
	FIELD_NESTED(record, cgroup, "cgroup", FIELD_INLINE, cgroup_schema, .required = true),
	FIELD_VALUE(record, first_id, "first_id"),
	FIELD_VALUE(record, claim_owner, "id_claim"),
	FIELD_VALUE(record, foreground, "foreground"),
	FIELD_VALUE(record, transient, "transient"),
	FIELD_VALUE(record, monitored, "monitored"),
	FIELD_VALUE(record, no_new_keyring, "no_new_keyring"),
	FIELD_VALUE(record, chrooted, "chrooted"),
	FIELD_VALUE(record, covered_mount, "covered_mount"),
	FIELD_NESTED(record, config, "config", FIELD_INLINE, oci_config_schema, .required = true));

static const struct schema init_schema = SCHEMA(record_init, NULL,
	FIELD_VALUE(record_init, version, "version", .required = true),
	FIELD_VALUE(record_init, pid, "pid", .required = true, .min = 1, .max = INT32_MAX),
	FIELD_VALUE(record_init, start_time, "start_time", .required = true),
	FIELD_VALUE(record_init, pidfd_inode, "pidfd_inode"),
	FIELD_VALUE(record_init, sealed_network, "sealed_network"),
	FIELD_VALUE(record_init, sealed_fd, "sealed_fd"),
	FIELD_VALUE(record_init, asked_network, "asked_network"),
	FIELD_NESTED(record_init, cgroup, "cgroup", FIELD_INLINE, cgroup_schema, .required = true));
/* clang-format on */

static int save(struct arena *arena, int dir_fd, const char *name, const struct schema *type,
		const void *object, struct error *err)
{
	const char *text = schema_to_text(arena, type, object, JSON_COMPACT);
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

static int load(struct arena *arena, int dir_fd, const char *name, const struct schema *type,
		void *out, struct error *err)
{
	struct file_text text = { 0 };
	struct json_error json_err;

	memset(out, 0, type->size);
	TRY(file_read(arena, dir_fd, name, MAX_BYTES, &text, err));

	struct json_document doc = { name, text.data, text.size, .raw_strings = true };
	if (json_parse(arena, &doc, &json_err) == 0) {
		TRY(check_version(&doc, err));
		if (schema_decode(&(struct schema_decoder){ arena, &doc }, doc.root, type, out,
				  &json_err) == 0)
			return 0;
	}
	memset(out, 0, type->size);
	return error_set(err, EINVAL, "damaged state: %s; end the container with delete --force",
			 json_err.text);
}

int record_save(struct arena *arena, int dir_fd, struct record *record, struct error *err)
{
	record->version = FORMAT;
	return save(arena, dir_fd, STORE_RECORD, &record_schema, record, err);
}

int record_save_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err)
{
	init->version = FORMAT;
	return save(arena, dir_fd, INIT_FILE, &init_schema, init, err);
}

int record_load(struct arena *arena, int dir_fd, struct record *record, struct error *err)
{
	return load(arena, dir_fd, STORE_RECORD, &record_schema, record, err);
}

int record_load_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err)
{
	return load(arena, dir_fd, INIT_FILE, &init_schema, init, err);
}
