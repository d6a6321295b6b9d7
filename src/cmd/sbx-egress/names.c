/*
 * Allowed names: resolved as the host would, and each given an address that stands for it inside.
 * The workload never learns or picks the real one, so it cannot be swapped after it was vetted.
 */
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/sbx-egress/gateway.h"

enum { MAX_NAMES = 4096, MAX_LOOKUPS = 256, FRESH_MS = 30000, STACK_BYTES = 512 << 10 };

/* The last two bytes of the address are 1 to this.  A name that is pushed out loses its own. */
enum { LAST_SERIAL = 15 * MAX_NAMES };

struct name {
	char text[RULE_MAX_NAME + 1];
	unsigned serial; /* 0 if the place is free */
	struct addresses addresses;
	int64_t stale_ms;
};

/* A thread's own, until it sends the pointer back. */
struct lookup {
	char text[RULE_MAX_NAME + 1];
	struct addresses addresses;
	int rcode;
	names_callback *callback; /* NULL if nobody waits */
	void *context;
};

static struct name names[MAX_NAMES];
static unsigned last_serial, lookups;
static struct prefix stand_ins;
static int done_fds[2];

int names_look_up(const char *name, struct addresses *addresses)
{
	struct addrinfo *found = NULL;
	int result =
		getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);

	if (result != 0)
		return result == EAI_NONAME || result == EAI_NODATA ? ns_r_nxdomain : ns_r_servfail;

	/* The last places are kept for a second family, since the first may not be routed. */
	addresses->count = 0;
	for (const struct addrinfo *at = found; at && addresses->count < MAX_ADDRESSES;
	     at = at->ai_next)
		if (addresses->count < MAX_ADDRESSES / 2 || at->ai_family != found->ai_family)
			addresses->items[addresses->count++] = endpoint_from(at->ai_addr).address;
	freeaddrinfo(found);
	return ns_r_noerror;
}

static struct name *find(const char *text)
{
	ARRAY_EACH(name, names) {
		if (!name->serial)
			break;
		if (text_equal(name->text, text))
			return name;
	}
	return NULL;
}

static struct name *remember(const char *text, const struct addresses *addresses)
{
	struct name *name = find(text);

	if (!name) {
		name = &names[last_serial % MAX_NAMES];
		name->serial = last_serial = last_serial % LAST_SERIAL + 1;
		snprintf(name->text, sizeof name->text, "%s", text);
	}
	name->addresses = *addresses;
	name->stale_ms = clock_now_ms() + FRESH_MS;
	return name;
}

static void answer(const struct name *name, names_callback *callback, void *context)
{
	struct address address = stand_ins.first;

	address.bytes[14] = (uint8_t)(name->serial >> 8);
	address.bytes[15] = (uint8_t)name->serial;
	callback(context, ns_r_noerror, &address);
}

static void *work(void *pointer)
{
	struct lookup *lookup = pointer;

	lookup->rcode = names_look_up(lookup->text, &lookup->addresses);
	if (write(done_fds[1], &pointer, sizeof pointer) < 0)
		abort();
	return NULL;
}

static void on_done(int fd, short what, void *unused)
{
	AUTO_FREE void *pointer = NULL;

	(void)what;
	(void)unused;
	if (read(fd, &pointer, sizeof pointer) != sizeof pointer)
		return;
	const struct lookup *lookup = pointer;
	const struct name *name = lookup->rcode ? NULL : remember(lookup->text, &lookup->addresses);

	lookups--;
	if (lookup->callback && name)
		answer(name, lookup->callback, lookup->context);
	else if (lookup->callback)
		lookup->callback(lookup->context, lookup->rcode, NULL);
}

static bool begin_lookup(const char *text, names_callback *callback, void *context)
{
	struct lookup *lookup = gateway_allocate(sizeof *lookup);
	pthread_t thread;

	*lookup = (struct lookup){ .callback = callback, .context = context };
	snprintf(lookup->text, sizeof lookup->text, "%s", text);
	if (lookups == MAX_LOOKUPS || pthread_create(&thread, NULL, work, lookup) != 0) {
		free(lookup);
		return false;
	}
	pthread_detach(thread);
	lookups++;
	return true;
}

/* A host behind a proxy often cannot resolve outside names at all. */
static bool is_left_to_proxy(const struct gateway *g, const char *text)
{
	bool listed;

	return g->rules.proxy_host &&
	       egress_decide_name(&g->rules, text, (struct service){ 0 }, &listed) ==
		       DECISION_ALLOWED &&
	       listed;
}

void names_resolve(struct gateway *g, const char *text, names_callback *callback, void *context)
{
	const struct name *name = find(text);

	if (is_left_to_proxy(g, text))
		answer(remember(text, &(struct addresses){ 0 }), callback, context);
	else if (name && clock_now_ms() < name->stale_ms)
		answer(name, callback, context);
	else if (!begin_lookup(text, callback, context))
		callback(context, ns_r_servfail, NULL);
}

const char *names_recall(struct gateway *g, const struct address *stand_in,
			 struct addresses *addresses)
{
	unsigned serial = (unsigned)stand_in->bytes[14] << 8 | stand_in->bytes[15];
	struct name *name = &names[(serial - 1) % MAX_NAMES];

	if (!names_is_stand_in(stand_in) || !serial || name->serial != serial)
		return NULL;
	/* For programs that never ask again. */
	if (clock_now_ms() >= name->stale_ms && !is_left_to_proxy(g, name->text) &&
	    begin_lookup(name->text, NULL, NULL))
		name->stale_ms = clock_now_ms() + FRESH_MS;
	*addresses = name->addresses;
	return name->text;
}

bool names_is_stand_in(const struct address *address)
{
	return prefix_holds(&stand_ins, address);
}

int names_start(struct gateway *g, struct error *err)
{
	pthread_attr_t small;

	prefix_parse(STAND_IN_RANGE, &stand_ins);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	pthread_setattr_default_np(&small);
	if (pipe(done_fds) < 0)
		return error_sys(err, "make a pipe");
	gateway_watch(g, done_fds[0], EV_READ, on_done, NULL);
	return 0;
}
