#include "workspace/description.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "state/store.h"
#include "state/workspaces.h"
#include "json/document.h"

enum { DESCRIPTION_VERSION = 1 };

const struct named_value workspace_state_names[] = {
	{ "running", WORKSPACE_RUNNING },
	{ "paused", WORKSPACE_PAUSED },
	{ "stopped", WORKSPACE_STOPPED },
	{ 0 },
};

static const char *check_version(const void *value)
{
	bool known = *(const uint32_t *)value == DESCRIPTION_VERSION;
	return known ? NULL : "a later sbx-runtime has started this workspace; use that one";
}

/* clang-format off */
static const struct schema published_schema = SCHEMA(published, NULL,
	FIELD_VALUE(published, address, "address", .required = true),
	FIELD_VALUE(published, host_port, "host_port"),
	FIELD_VALUE(published, port, "port"));

static const struct schema description_schema = SCHEMA(description, NULL,
	FIELD_VALUE(description, version, "version", .required = true, .check = check_version),
	FIELD_VALUE(description, name, "name", .required = true),
	FIELD_NAMED(description, state, "state", FIELD_ENUM, workspace_state_names),
	FIELD_VALUE(description, created, "created", .required = true),
	FIELD_VALUE(description, container, "container", .required = true),
	FIELD_VALUE(description, socket, "socket", .required = true),
	FIELD_VALUE(description, workdir, "workdir", .required = true),
	FIELD_VALUE(description, owner, "owner"),
	FIELD_PAIRS(description, labels, "labels"),
	FIELD_VALUE(description, expires_at_ms, "expires_at_ms"),
	FIELD_NESTED(description, published, "published", FIELD_LIST, published_schema));
/* clang-format on */

int description_save(int dir_fd, struct description *description, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	description->version = DESCRIPTION_VERSION;
	const char *text = schema_to_text(&arena, &description_schema, description, JSON_COMPACT);
	return file_replace(dir_fd, STORE_RECORD, 0600, text, strlen(text), err);
}

int description_load(const struct runtime *rt, const char *name, struct description *description,
		     struct error *err)
{
	TRY(workspaces_check_name("workspace", name, err));

	const char *dir = path_from(rt->arena, workspaces_dir(rt->arena, rt->root), name);
	AUTO_FD int dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct file_text text;
	int result = dir_fd < 0 ?
			     error_sys(err, "open %s", dir) :
			     file_read(rt->arena, dir_fd, STORE_RECORD, JSON_MAX_BYTES, &text, err);
	if (result == -ENOENT)
		return error_set(err, ESRCH, "the workspace \"%s\" does not exist", name);
	TRY(result);
	TRY(document_decode(rt->arena, STORE_RECORD, &text, &description_schema, description, err));
	if (!store_creator_is_alive(dir_fd))
		description->state = WORKSPACE_STOPPED;
	return 0;
}

int description_list(const struct runtime *rt, descriptions *list, struct error *err)
{
	const char *dir = workspaces_dir(rt->arena, rt->root);
	string_list names = { 0 };

	AUTO_FD int all_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (all_fd < 0)
		return errno == ENOENT ? 0 : error_sys(err, "open %s", dir);
	TRY(store_list(rt->arena, all_fd, &names, err));
	LIST_EACH(name, names) {
		struct description description = { 0 };
		int result = description_load(rt, *name, &description, err);

		if (result == 0)
			*LIST_PUSH(rt->arena, list) = description;
		else if (result != -ESRCH) /* which means that it is starting or ending */
			log_write(LOG_WARNING, "workspace \"%s\": %s", *name, err->text);
	}
	return 0;
}

static void put_text(struct json_writer *out, const char *key, const char *text)
{
	AUTO_ARENA struct arena arena = { 0 };
	size_t size = strlen(text);

	json_put_string(out, key, text_valid(&arena, text, &size));
}

void description_put(struct json_writer *out, const struct description *description)
{
	json_put_string(out, "name", description->name);
	json_put_string(out, "state", named_value_name(workspace_state_names, description->state));
	json_put_string(out, "created", description->created);
	json_put_string(out, "container", description->container);
	if (!description->owner) /* a client of `serve` learns no path of the host */
		put_text(out, "socket", description->socket);
	put_text(out, "workdir", description->workdir);
	if (description->expires_at_ms)
		json_put_signed(out, "expires_at_ms", description->expires_at_ms);
	json_open_object(out, "labels");
	LIST_EACH(label, description->labels)
		put_text(out, label->key, label->value);
	json_close_object(out);
	json_open_array(out, "published");
	LIST_EACH(port, description->published)
		schema_encode(out, NULL, &published_schema, port);
	json_close_array(out);
}

void description_put_list(struct json_writer *out, const char *key, const descriptions *list)
{
	json_open_array(out, key);
	LIST_EACH(description, *list) {
		json_open_object(out, NULL);
		description_put(out, description);
		json_close_object(out);
	}
	json_close_array(out);
}
