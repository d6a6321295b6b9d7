#include "cmd/sbx-broker/config.h"

#include <ctype.h>
#include <unistd.h>

#include "base/text.h"
#include "egress/decide.h"
#include "protocol/message.h"

/* Reads a value, without the white space around it.  No error quotes the value. */
static int read_value(struct arena *arena, int fd, const char **value, struct error *err)
{
	char *start = arena_alloc(arena, 1, SECRET_MAX_BYTES + 1);
	/* Other brokers may share the descriptor's offset. */
	ssize_t size = pread(fd, start, SECRET_MAX_BYTES + 1, 0);

	if (size < 0)
		return error_sys(err, "read its value");
	if (size > SECRET_MAX_BYTES)
		return error_set(err, EFBIG, "its value is over %d bytes", SECRET_MAX_BYTES);

	char *end = start + size;
	start += text_mark_length(start, (size_t)size);
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';

	if (start == end)
		return error_set(err, EINVAL, "its value is empty");
	for (const char *at = start; at < end; at++)
		if (!http_is_value_char((unsigned char)*at))
			return error_set(
				err, EINVAL,
				"its value has a line break or a control character, which "
				"no HTTP header can hold; give one line, and not in UTF-16");
	*value = start;
	return 0;
}

/* Receives all the values, even after a bad one, so that the next message starts other rules. */
static int receive_values(int fd, struct config *config, struct error *err)
{
	struct arena *arena = &config->arena;
	int result = 0;

	LIST_EACH(secret, config->egress.secrets) {
		const char *label = secret_label(arena, secret);
		const char **value = LIST_PUSH(arena, &config->values);
		AUTO_MESSAGE(message);

		TRY(message_expect(CHANNEL(fd), MESSAGE_SECRET, &message, err));
		if (result == 0 && read_value(arena, message.fd, value, err) < 0)
			result = error_wrap(err, "the secret %.200s", label);
	}
	return result;
}

int config_receive(int fd, struct config *config, struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(message_expect(CHANNEL(fd), MESSAGE_BROKER_RULES, &message, err));
	TRY(message_object(&config->arena, &message, &egress_schema, &config->egress, err));
	TRY(receive_values(fd, config, err));
	return egress_compile(&config->arena, &config->egress, &config->rules, err);
}

key_list config_keys(struct arena *arena, const struct config *config, const char *host,
		     uint16_t port)
{
	key_list keys = { 0 };

	LIST_EACH(rule, config->rules.list)
		if (rule->secret && egress_rule_covers(rule, host, port))
			*LIST_PUSH(arena, &keys) = (struct key){
				rule->secret->header ?
					arena_printf(arena, "%s", rule->secret->header) :
					NULL,
				secret_placeholder(arena, rule->secret),
				arena_printf(arena, "%s",
					     config->values.items[rule->secret -
								  config->egress.secrets.items])
			};
	return keys;
}
