/*
 * sbx-egress: the only way out of a sealed network.
 *
 * That namespace keeps loopback as its one interface.  Every address is made local there, and
 * nftables hands what the rules allow to sockets that were opened inside but are held by this
 * process, outside.  It connects on the workload's behalf, so without it there is no way out.
 *
 * It decides and copies, and never looks into the workload's bytes.  The reader does: a child
 * that can do nothing but answer.
 */
#pragma once

#include <event2/event.h>
#include <sys/socket.h>

#include "cmd/sbx-egress/parse.h"
#include "egress/decide.h"
#include "protocol/gateway.h"

/* Inside, whatever is bound for elsewhere comes from one of these, and our sockets are on them. */
#define INSIDE_V4 "198.18.0.1"
#define INSIDE_V6 "fd73:6278::1"
/* Each name that is looked up gets an address from here, which tells us the name again later. */
#define STAND_IN_RANGE "198.19.0.0/16"
/* The host's choice may pace its packets, which on loopback only slows them. */
#define INSIDE_CONGESTION "reno"

enum { LISTEN_PORT = 1, REFUSAL_GROUP = 1, MAX_ADDRESSES = 8, MAX_STREAMS = 2048 };

struct endpoint {
	struct address address;
	uint16_t port;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct addresses {
	struct address items[MAX_ADDRESSES];
	size_t count;
};

/* Where an allowed connection goes. */
struct route {
	struct service service;
	bool named;
	char host[RULE_MAX_NAME + 1]; /* the name, or the address as text */
	struct addresses addresses;   /* vetted; none if the proxy is to resolve the name */
	bool proxied;
};

struct gateway {
	struct arena arena;
	struct egress_rules rules;
	string_list search_domains; /* of the workload's resolver, each with a dot in front */
	struct addresses proxy;
	struct event_base *events;
	int reader_fd, reader_pidfd, refusals_fd;
};

/* endpoint.c */
struct endpoint endpoint_from(const void *socket_address);
union socket_address endpoint_to(struct endpoint endpoint);
/* A socket that does not block and has begun to connect, or -1. */
int endpoint_connect(struct endpoint endpoint, int type);
bool socket_set(int fd, int level, int option, int value);

/* buffers.c.  Before a handshake: the first window is small, but at a scale that lets it grow. */
void buffers_offer_little(int fd);

/* inside.c.  Wires the sealed namespace, and has its sockets served. */
int inside_open(struct gateway *g, struct error *err);

/* firewall.c.  The nftables rules, as text. */
const char *firewall_text(struct arena *arena, const struct egress_rules *rules);

/* rtnetlink.c.  In the current namespace. */
int rtnetlink_claim_all(const struct address *source, struct error *err);
void rtnetlink_enlarge_packets(void);
bool rtnetlink_is_own(const struct address *address);

/* refusals.c.  What the kernel has refused. */
int refusals_open(struct error *err);
void refusals_read(int fd, short what, void *gateway);

/* reader.c */
int reader_start(struct gateway *g, struct error *err);
int reader_await(const struct gateway *g, struct error *err); /* until it is confined */
/* Ends the gateway if the reader fails.  Nothing in the reply is out of bounds. */
void reader_ask(struct gateway *g, const struct parse_request *request, size_t size,
		struct parse_reply *reply);

/* names.c */
typedef void names_callback(void *context, int rcode, const struct address *stand_in);
int names_start(struct gateway *g, struct error *err);
/* For a name that the rules allow.  It calls back once, now or later. */
void names_resolve(struct gateway *g, const char *name, names_callback *callback, void *context);
/* The name that an address stands for and what it last resolved to, or NULL. */
const char *names_recall(struct gateway *g, const struct address *stand_in,
			 struct addresses *addresses);
bool names_is_stand_in(const struct address *address);
/* Blocks.  Returns a DNS response code. */
int names_look_up(const char *name, struct addresses *addresses);

/* route.c */
enum decision route_find(struct gateway *g, int protocol, struct endpoint wanted,
			 struct route *route);
void route_report(const struct route *route, enum decision decision, uint64_t sent,
		  uint64_t received);

/* dns.c */
struct datagram_peer {
	int fd; /* inside */
	struct endpoint client, wanted;
};
void dns_read_search_domains(struct gateway *g, const char *path);
void dns_serve_datagram(struct gateway *g, const struct datagram_peer *peer, const void *bytes,
			size_t size);
/* Takes the descriptor. */
void dns_serve_stream(struct gateway *g, int fd);

/* datagrams.c */
void datagrams_read(int fd, short what, void *gateway);
void datagrams_reply(const struct datagram_peer *peer, const void *bytes, size_t size);
void datagrams_end(void);

/* streams.c */
void streams_accept(int fd, short what, void *gateway);
/* Ends those that have nothing more to send, or all.  Returns how many are left. */
size_t streams_end(bool all);

/* confine.c.  We get no filter ourselves, since the name service may load any module. */
int confine_user(struct error *err);
int confine_reader(int fd, struct error *err);

/* main.c.  What fails here ends the gateway. */
_Noreturn void gateway_exit(struct gateway *g, int status);
struct event *gateway_watch(struct gateway *g, int fd, short what, event_callback_fn callback,
			    void *context);
__attribute__((returns_nonnull)) void *gateway_allocate(size_t size);
