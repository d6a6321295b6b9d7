if HAVE_EGRESS
pkglibexec_PROGRAMS += sbx-broker
sbx_broker_SOURCES = \
	src/cmd/sbx-broker/authority.c \
	src/cmd/sbx-broker/base64.c \
	src/cmd/sbx-broker/buffer.c \
	src/cmd/sbx-broker/config.c \
	src/cmd/sbx-broker/exchange.c \
	src/cmd/sbx-broker/main.c \
	src/cmd/sbx-broker/peer.c \
	src/cmd/sbx-broker/request.c \
	src/cmd/sbx-broker/response.c \
	src/cmd/sbx-broker/roots.c \
	src/cmd/sbx-broker/scrub.c \
	src/cmd/sbx-broker/session.c \
	src/cmd/sbx-broker/tls.c \
	src/cmd/sbx-broker/websocket.c
sbx_broker_LDFLAGS = $(AM_LDFLAGS) -pie -Wl,--as-needed
sbx_broker_LDADD = $(LAYERS) $(EGRESS_LIBS) $(DEPS_LIBS) -lcrypto -lm
endif
