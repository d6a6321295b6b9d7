#include "json/document.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

int document_read(struct arena *arena, const char *path, struct json_document *doc,
		  struct error *err)
{
	struct file_text text = { 0 };
	struct json_error json_err;

	if (text_equal(path, "-")) {
		path = "standard input";
		TRY(file_read_fd(arena, STDIN_FILENO, path, JSON_MAX_BYTES, &text, err));
	} else {
		TRY(file_read(arena, AT_FDCWD, path, JSON_MAX_BYTES, &text, err));
	}
	*doc = (struct json_document){ .name = path, .text = text.data, .size = text.size };
	return json_parse(arena, doc, &json_err) < 0 ? error_set(err, EINVAL, "%s", json_err.text) :
						       0;
}

static void warn(const char *text)
{
	log_write(LOG_WARNING, "%s", text);
}

int document_load(struct arena *arena, const char *path, const struct schema *type, void *out,
		  struct error *err)
{
	struct json_document doc = { 0 };
	struct schema_decoder decoder = { .arena = arena, .doc = &doc, .warn = warn };
	struct json_error json_err;

	TRY(document_read(arena, path, &doc, err));
	if (schema_decode(&decoder, doc.root, type, out, &json_err) < 0)
		return error_set(err, EINVAL, "%s", json_err.text);
	return 0;
}

int document_decode(struct arena *arena, const char *name, const struct file_text *text,
		    const struct schema *type, void *out, struct error *err)
{
	struct json_document doc = { name, text->data, text->size, .raw_strings = true };
	struct json_error fault;

	if (json_parse(arena, &doc, &fault) < 0 ||
	    schema_decode(&(struct schema_decoder){ arena, &doc }, doc.root, type, out, &fault) < 0)
		return error_set(err, EPROTO, "%s", fault.text);
	return 0;
}
