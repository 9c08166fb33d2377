/* TLS 1.2 or later, as a filter from bytes to bytes. It does no I/O of its own.
 *
 * Threads     The loop's thread. */
#pragma once

#include "base/buffer.h"

typedef struct ssl_ctx_st TlsContext;
typedef struct ssl_st Tls;

/* Both files are PEM; the first may hold a chain. */
MUST_USE Status tls_server_context(const char *cert_file, const char *key_file, TlsContext **out, Error *err);
/* Trusts the authorities in a PEM file, or the system's if that is NULL. */
MUST_USE Status tls_client_context(const char *authority_file, TlsContext **out, Error *err);
/* Sessions that were made from it stay valid. Accepts NULL. */
void tls_context_free(TlsContext *context);

/* A client names the certificate's `host`, and a server passes NULL. Returns NULL if memory runs out. */
MUST_USE Tls *tls_new(TlsContext *context, const char *host);
void tls_free(Tls *tls);

/* Takes bytes from the socket. False when memory runs out. */
MUST_USE bool tls_receive(Tls *tls, Bytes encrypted);
/* Drives the handshake and decrypts. `*length` is 0 when it needs more input. False once the session is over,
 * and `*reason`, a constant, says why. */
MUST_USE bool tls_read(Tls *tls, char *out, size_t room, size_t *length, const char **reason);
bool tls_is_established(const Tls *tls);
/* The session must be established. */
MUST_USE bool tls_write(Tls *tls, Bytes plain);
void tls_shutdown(Tls *tls);

/* What must now go to the socket. It lasts until the next call on the session. */
Bytes tls_output(Tls *tls);
void tls_clear_output(Tls *tls);
