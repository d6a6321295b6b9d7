#include "pool/answer.h"

#include <resolv.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"

static struct json_writer *begin(const struct json_node *id, const struct result *result,
				 const int *stream_fds)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	if (id && id->type == JSON_NUMBER)
		json_put_signed(out, "id", strtoll(id->text, NULL, 10));
	else if (id)
		json_put_string(out, "id", id->text);

	result_put_output(out, stream_fds);
	result_put(out, result);
	return out;
}

static const char *finish(struct arena *arena, struct json_writer *out,
			  const struct collection *collection)
{
	json_open_object(out, "files");
	LIST_EACH(file, collection->files) {
		AUTO_ARENA struct arena scratch = { 0 };
		size_t room = howmany(file->size, 3) * 4 + 1; /* as base64, with a NUL */
		char *text = arena_alloc(&scratch, 1, room);

		b64_ntop((const unsigned char *)file->data, file->size, text, room);
		json_put_string(out, file->name, text);
	}
	json_close_object(out);
	if (collection->incomplete)
		json_put_bool(out, "files_incomplete", true);
	json_close_object(out);
	return json_finish(out, arena);
}

const char *answer_result(struct arena *arena, const struct json_node *id,
			  const struct result *result, const int *stream_fds,
			  const struct collection *collection)
{
	return finish(arena, begin(id, result, stream_fds), collection);
}

const char *answer_error(struct arena *arena, const struct json_node *id, const char *cause)
{
	struct json_writer *out = begin(id, &(struct result)RESULT_INIT, NULL);

	json_put_string(out, "error", text_valid(arena, cause, &(size_t){ strlen(cause) }));
	return finish(arena, out, &(struct collection){ 0 });
}
