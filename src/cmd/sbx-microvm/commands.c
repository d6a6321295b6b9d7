#include "cmd/sbx-microvm/commands.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "runner/runner.h"

static struct command *find(struct commands *all, uint32_t exec)
{
	ARRAY_EACH(command, all->at)
		if (command->exec == exec)
			return command;
	return NULL;
}

int commands_add(struct commands *all, uint32_t exec, int fd, struct error *err)
{
	struct command *command = find(all, 0 /* free */);

	if (!command)
		return error_set(err, EAGAIN, "a VM keeps track of at most %d commands",
				 MAX_COMMANDS);
	*command = (struct command){ exec, fd, all->link };
	return 0;
}

/* Ignores errors: a host that has closed its end shows in the next poll. */
static void send_packet(const struct command *command, const void *data, size_t size)
{
	send(command->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void commands_started(struct commands *all, uint32_t exec, int32_t pid)
{
	struct command *command = exec ? find(all, exec) : NULL;

	if (!command)
		return;
	command->started = true;
	send_packet(command, &pid, sizeof pid);
}

void commands_ended(struct commands *all, uint32_t exec, const struct frame_exit *exit)
{
	struct command *command = exec ? find(all, exec) : NULL;
	struct error failure = { 0 };

	if (!command)
		return;
	command->ended = true;
	command->out_of_memory = exit->hits & EXIT_HIT_MEMORY;
	if (command->started)
		return;
	error_set(&failure, exit->code == RUNNER_NOT_FOUND ? ENOENT : ECHILD, "%s", exit->text);
	if (exit->code != RUNNER_NO_BACKEND)
		failure.kind = ERROR_CANNOT_EXECUTE;
	send_packet(command, &failure, sizeof failure);
}

void commands_answer(struct commands *all, uint32_t exec, const void *answer)
{
	struct command *command = exec ? find(all, exec) : NULL;

	if (!command || !command->awaited)
		return;
	command->awaited = false;
	send_packet(command, answer, sizeof(int32_t));
}

static void send_order(struct command *command, struct link_signal signal)
{
	struct frame_order order = { command->exec, signal };

	command->awaited = true;
	link_send(command->link, (struct frame){ FRAME_ORDER, .size = sizeof order }, &order);
}

/* A poll callback that takes one order from a link, or its end. */
static int on_command(void *context, void *item, short revents, struct error *err)
{
	struct command *command = item;
	struct link_signal order;

	(void)context, (void)revents, (void)err;
	if (recv(command->fd, &order, sizeof order, MSG_DONTWAIT) != sizeof order) {
		if (!command->ended)
			send_order(command, (struct link_signal){ SIGKILL, .all = true });
		fd_drop(&command->fd);
		command->exec = 0;
	} else if (command->ended && !order.signal) {
		send_packet(command, &(int32_t){ command->out_of_memory ? ENOMEM : ESRCH },
			    sizeof(int32_t));
	} else {
		send_order(command, order);
	}
	return 0;
}

void commands_watch(struct commands *all, struct poll_set *set)
{
	ARRAY_EACH(command, all->at)
		if (command->exec && link_has_room(all->link))
			poll_set_add(set, (struct pollfd){ command->fd, POLLIN }, on_command,
				     command);
}

void commands_close(struct commands *all)
{
	ARRAY_EACH(command, all->at)
		if (command->exec)
			fd_drop(&command->fd);
}
