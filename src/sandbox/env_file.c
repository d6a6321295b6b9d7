/* Reads the files of --env-file, whose format is Docker's. */
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "sandbox/internal.h"

enum { MAX_BYTES = 1 << 20 };

int sandbox_parse_env_file(struct arena *arena, const struct file_text *text, string_list *env,
			   struct error *err)
{
	char *rest = arena_copy_text(arena, text->data, text->size);

	if (strlen(rest) != text->size)
		return error_set(err, EINVAL, "it has NUL bytes; save it as UTF-8, not UTF-16");
	rest += text_mark_length(rest, text->size);

	for (int number = 1; rest; number++) {
		char *line = strsep(&rest, "\n");
		size_t length = strlen(line);

		if (length && line[length - 1] == '\r')
			line[length - 1] = '\0';
		line += strspn(line, " \t");
		if (!*line || *line == '#')
			continue;
		if (strchr(line, '\r'))
			return error_set(
				err, EINVAL,
				"line %d has a carriage return inside; end lines with LF or CRLF",
				number);

		size_t name_length = strcspn(line, "= \t");
		if (!line[name_length + strspn(line + name_length, " \t")])
			line[name_length] = '\0'; /* a name alone, perhaps with blanks after it */
		/* The line is not quoted, since it may hold a secret. */
		if (!name_length || (line[name_length] && line[name_length] != '='))
			return error_set(
				err, EINVAL,
				"line %d: expected NAME=value, with no `export` and no blank "
				"before the =",
				number);
		*LIST_PUSH(arena, env) = line;
	}
	return 0;
}

int sandbox_read_env_files(struct arena *arena, struct sandbox_options *options, struct error *err)
{
	string_list env = { 0 };

	LIST_EACH(path, options->env_files) {
		struct file_text text;

		if (file_read(arena, AT_FDCWD, *path, MAX_BYTES, &text, err) < 0)
			return error_wrap(err, "--env-file");
		if (sandbox_parse_env_file(arena, &text, &env, err) < 0)
			return error_wrap(err, "--env-file %.200s", *path);
	}
	LIST_EACH(variable, options->env)
		*LIST_PUSH(arena, &env) = *variable;
	options->env = env;
	options->env_files = (string_list){ 0 };
	return 0;
}
