pkglibexec_PROGRAMS += sbx-egress
sbx_egress_SOURCES = \
	src/gateway/buffers.c \
	src/gateway/confine.c src/gateway/datagrams.c src/gateway/dial.c src/gateway/dns.c \
	src/gateway/endpoint.c src/gateway/firewall.c src/gateway/gateway.h src/gateway/inside.c \
	src/gateway/main.c src/gateway/names.c src/gateway/parse.c src/gateway/parse.h \
	src/gateway/parse_http.c src/gateway/parse_tls.c src/gateway/pump.c src/gateway/reader.c \
	src/gateway/refusals.c src/gateway/route.c src/gateway/rtnetlink.c src/gateway/stream.h \
	src/gateway/streams.c
sbx_egress_LDFLAGS = $(AM_LDFLAGS) -pie -pthread -Wl,--as-needed
sbx_egress_LDADD = libsbx.a libocispec.a $(EGRESS_LIBS) $(DEPS_LIBS) -lcrypto -lhttp_parser -lresolv -lm
