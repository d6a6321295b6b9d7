#include "workspace/call.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/unixsock.h"

enum { CALL_TIMEOUT_S = 60 };

static int decode(struct call *call, struct error *err)
{
	struct json_document doc = { "the call", call->text.data, call->text.size,
				     .raw_strings = true };
	struct schema_decoder decoder = { &call->arena, &doc, .strict = true };
	struct json_error fault;

	if (json_parse(&call->arena, &doc, &fault) < 0 ||
	    schema_decode(&decoder, doc.root, &call_args_schema, &call->args, &fault) < 0)
		return error_set(err, EINVAL, "%s", fault.text);
	call->root = doc.root;
	return 0;
}

int call_receive(struct call *call, int fd, struct error *err)
{
	struct frame_header header;
	int passed_fd = -1;
	ssize_t got = unixsock_receive(fd, &header, sizeof header, &passed_fd, err);

	call->fd = passed_fd < 0 ? fd : passed_fd;
	call->link_fd = passed_fd < 0 ? -1 : fd;
	TRY((int)got);
	TRY(frame_read_bytes(fd, (char *)&header + got, sizeof header - (size_t)got, err));
	TRY(frame_check_for_stream(&header, err));
	if (header.type != MESSAGE_WORKSPACE_CALL)
		return error_set(err, EPROTO, "a connection must start with a call");

	call->text =
		(struct file_text){ arena_alloc(&call->arena, 1, header.size + 1), header.size };
	TRY(frame_read_bytes(fd, call->text.data, header.size, err));
	return decode(call, err);
}

int call_receive_in_time(struct call *call, int fd, struct error *err)
{
	alarm(CALL_TIMEOUT_S);
	int result = call_receive(call, fd, err);
	alarm(0);
	return result;
}

bool call_has_key(const struct call *call, const char *key)
{
	for (const struct json_node *member = call->root->child; member; member = member->next)
		if (text_equal(member->key, key))
			return member->type != JSON_NULL;
	return false;
}

int call_require(const struct call *call, bool present, const char *key, struct error *err)
{
	return present ? 0 : error_set(err, EINVAL, "the call %s needs \"%s\"", call->args.op, key);
}

void call_put_network(struct call *call, struct sandbox_options *options)
{
	const struct call_args *args = &call->args;

	options->allow = args->allow;
	options->deny = args->deny;
	options->allow_read = args->allow_read;
	options->secrets = args->secrets;
	options->supplied_secrets = (sandbox_secrets){ 0 };
	LIST_EACH(header, args->headers)
		*LIST_PUSH(&call->arena, &options->supplied_secrets) = (struct sandbox_secret){
			.header = header->name, .host = header->host, .value = (char *)header->value
		};
	explicit_bzero(call->text.data, call->text.size);
}

int call_hand_over(struct call *call, int link_fd, struct error *err)
{
	struct frame_header header = frame_header(MESSAGE_WORKSPACE_CALL, 0, call->text.size);

	TRY(unixsock_send(link_fd, &header, sizeof header, call->fd, err));
	TRY(unixsock_send(link_fd, call->text.data, call->text.size, -1 /* no fd */, err));
	fd_drop(&call->fd);
	return 0;
}

int call_send(struct call *call, enum message_type type, struct json_writer *out, struct error *err)
{
	const char *text = json_finish(out, &call->arena);

	return frame_write(call->fd, type, 0, text, strlen(text), err);
}

int call_succeed(const struct call *call, struct error *err)
{
	return frame_write(call->fd, MESSAGE_REPLY, 0, "{}", 2, err);
}

struct call call_take(struct call *call)
{
	struct call taken = *call;

	*call = (struct call){ CALL_INIT, .workspace = taken.workspace };
	return taken;
}

void call_close(struct call *call)
{
	fd_drop(&call->fd);
	fd_drop(&call->link_fd);
	arena_free(&call->arena);
}
