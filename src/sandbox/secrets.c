/*
 * Copies the values of a sandbox's secrets into memfds for the broker, and removes them from the
 * memory that fork() copies, since the sandbox's pid 1 and its monitor are forks of this process.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "sandbox/internal.h"

/* Starts the name of a variable that hide_variable() has moved. */
#define HIDDEN "SBX_HIDDEN_"

/*
 * Renames a variable, so that --env cannot pass it on, and moves it to memory that is zeroed in a
 * child process.  This process can then create more sandboxes with the same secret.
 */
static int hide_variable(const char *name, struct error *err)
{
	char *value = getenv(name);

	if (!value)
		return 0;
	size_t size = sizeof HIDDEN "=" + strlen(name) + strlen(value);
	char *entry = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (entry == MAP_FAILED || madvise(entry, size, MADV_WIPEONFORK) < 0)
		return error_sys(err, "hide a secret");
	snprintf(entry, size, HIDDEN "%s=%s", name, value);
	explicit_bzero(value, strlen(value));
	return putenv(entry) != 0 || unsetenv(name) < 0 ? error_sys(err, "hide a secret") : 0;
}

/* Appends the secrets of `rules` to `secrets`, each with its value or NULL. */
static int list_secrets(struct arena *arena, const struct sandbox_network *rules,
			sandbox_secrets *secrets, struct error *err)
{
	LIST_EACH(text, rules->secrets) {
		const char *at = strchr(*text, '@');

		/* The text is not quoted, in case it is a value. */
		if (!at || at == *text || !at[1])
			return error_set(err, EINVAL, "--secret: expected NAME@HOST");

		const char *name = arena_copy_text(arena, *text, (size_t)(at - *text));
		char *value = getenv(name) ?: getenv(arena_printf(arena, HIDDEN "%s", name));
		*LIST_PUSH(arena, secrets) =
			(struct sandbox_secret){ .name = name, .host = at + 1, .value = value };
	}
	LIST_EACH(secret, rules->supplied_secrets)
		*LIST_PUSH(arena, secrets) = *secret;
	return 0;
}

/* Appends the secret's own value to `values`, or else the one in `earlier`, if it has either. */
static int store_value(struct arena *arena, const struct sandbox_secret *given,
		       const secret_values *earlier, secret_values *values, struct error *err)
{
	const char *label =
		secret_label(arena, &(struct secret){ given->name, given->header, given->host });
	const struct secret_value *kept = earlier ? secret_value_find(earlier, label) : NULL;

	if (!given->value && !kept)
		return 0;
	AUTO_FD int fd = given->value ? memfd_create("secret", MFD_CLOEXEC) :
					fcntl(kept->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0 || (given->value && file_write_all(fd, given->value, strlen(given->value)) < 0))
		return error_sys(err, "store a secret");
	*LIST_PUSH(arena, values) = (struct secret_value){ label, fd_take(&fd) };
	return 0;
}

int sandbox_take_secrets(struct arena *arena, const struct sandbox_network *rules,
			 const secret_values *earlier, secret_values *values, struct error *err)
{
	sandbox_secrets secrets = { 0 };

	TRY(list_secrets(arena, rules, &secrets, err));
	LIST_EACH(given, secrets) {
		if (!given->host || (!given->name && !given->header))
			return error_set(err, EINVAL,
					 "a secret needs a host, and a name or a header");
		TRY(store_value(arena, given, earlier, values, err));
	}
	/* Erase only now, since several secrets may share a value. */
	LIST_EACH(given, rules->supplied_secrets) {
		if (given->value)
			explicit_bzero(given->value, strlen(given->value));
		given->value = NULL;
	}
	for (size_t i = 0; i < rules->secrets.count; i++)
		TRY(hide_variable(secrets.items[i].name, err));
	return 0;
}

int sandbox_add_secrets(struct arena *arena, const struct sandbox_network *rules,
			struct egress *egress, struct error *err)
{
	sandbox_secrets secrets = { 0 };

	TRY(list_secrets(arena, rules, &secrets, err));
	egress->secrets.capacity = 0; /* the policy owns the list: force a copy */
	LIST_EACH(given, secrets)
		*LIST_PUSH(arena, &egress->secrets) =
			(struct secret){ arena_strdup(arena, given->name),
					 arena_strdup(arena, given->header),
					 arena_strdup(arena, given->host) };
	return 0;
}
