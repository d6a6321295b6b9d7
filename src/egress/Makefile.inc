lib_libegress_a_SOURCES = \
	src/egress/address.c \
	src/egress/decide.c \
	src/egress/egress.c \
	src/egress/rule.c \
	src/egress/secret.c \
	src/egress/trust.c
