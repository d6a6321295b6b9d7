if HAVE_EGRESS
pkglibexec_PROGRAMS += sbx-egress
sbx_egress_SOURCES = \
	src/cmd/sbx-egress/buffers.c \
	src/cmd/sbx-egress/dial.c \
	src/cmd/sbx-egress/dns.c \
	src/cmd/sbx-egress/endpoint.c \
	src/cmd/sbx-egress/firewall.c \
	src/cmd/sbx-egress/gateway.c \
	src/cmd/sbx-egress/handover.c \
	src/cmd/sbx-egress/inside.c \
	src/cmd/sbx-egress/inspect.c \
	src/cmd/sbx-egress/main.c \
	src/cmd/sbx-egress/members.c \
	src/cmd/sbx-egress/names.c \
	src/cmd/sbx-egress/parse.c \
	src/cmd/sbx-egress/parse_dns.c \
	src/cmd/sbx-egress/parse_host.c \
	src/cmd/sbx-egress/parse_http.c \
	src/cmd/sbx-egress/parse_tls.c \
	src/cmd/sbx-egress/parser.c \
	src/cmd/sbx-egress/proxy.c \
	src/cmd/sbx-egress/pump.c \
	src/cmd/sbx-egress/refusals.c \
	src/cmd/sbx-egress/route.c \
	src/cmd/sbx-egress/rtnetlink.c \
	src/cmd/sbx-egress/rules.c \
	src/cmd/sbx-egress/tcp.c \
	src/cmd/sbx-egress/udp.c
sbx_egress_LDFLAGS = $(AM_LDFLAGS) -pie -pthread -Wl,--as-needed
sbx_egress_LDADD = $(LAYERS) $(EGRESS_LIBS) $(DEPS_LIBS) -lcrypto -lresolv -lm
endif
