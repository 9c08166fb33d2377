#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

static const char *last_reason(void) {
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason != NULL ? reason : "TLS failed";
}

static SSL_CTX *context_new(const SSL_METHOD *method) {
    SSL_CTX *context = SSL_CTX_new(method);
    if (context == NULL) return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* By default OpenSSL may pick P-384, whose handshake costs ten times as much. */
    SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384");
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static Status refuse_file(SSL_CTX *context, const char *what, const char *path, Error *err) {
    SSL_CTX_free(context);
    return error_set(err, ENTAIL_VALIDATION, "cannot use '%s' as %s in PEM form: %s", path, what,
                     last_reason());
}

Status tls_server_context(const char *cert_file, const char *key_file, TlsContext **out, Error *err) {
    SSL_CTX *context = context_new(TLS_server_method());
    TRY_ALLOC(context);
    /* An encrypted key then fails to load. Otherwise OpenSSL would ask for its password at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return refuse_file(context, "a certificate", cert_file, err);
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse_file(context, "the certificate's unencrypted key", key_file, err);
    *out = context;
    return ENTAIL_OK;
}

Status tls_client_context(const char *authority_file, TlsContext **out, Error *err) {
    SSL_CTX *context = context_new(TLS_client_method());
    TRY_ALLOC(context);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (authority_file == NULL)
        SSL_CTX_set_default_verify_paths(context);
    else if (SSL_CTX_load_verify_file(context, authority_file) != 1)
        return refuse_file(context, "trusted certificates", authority_file, err);
    *out = context;
    return ENTAIL_OK;
}

void tls_context_free(TlsContext *context) { SSL_CTX_free(context); }

static bool expect_host(SSL *tls, const char *host) {
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) == 1) return true;
    return SSL_set1_host(tls, host) == 1 && SSL_set_tlsext_host_name(tls, host) == 1;
}

Tls *tls_new(TlsContext *context, const char *host) {
    SSL *tls = SSL_new(context);
    if (tls == NULL) return NULL;
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (SSL_get_rbio(tls) == NULL || SSL_get_wbio(tls) == NULL || (host != NULL && !expect_host(tls, host))) {
        SSL_free(tls);
        return NULL;
    }
    if (host != NULL)
        SSL_set_connect_state(tls);
    else
        SSL_set_accept_state(tls);
    return tls;
}

void tls_free(Tls *tls) { SSL_free(tls); }

bool tls_receive(Tls *tls, Bytes encrypted) {
    size_t taken;
    return encrypted.length == 0 ||
           BIO_write_ex(SSL_get_rbio(tls), encrypted.data, encrypted.length, &taken) == 1;
}

/* A memory BIO never shrinks, so one that a burst has grown is replaced once it is empty. */
static BIO *smaller_bio(BIO *bio) {
    enum { KEPT_BYTES = 4096 };
    BUF_MEM *storage = NULL;
    BIO_get_mem_ptr(bio, &storage);
    return storage != NULL && storage->max > KEPT_BYTES && BIO_eof(bio) ? BIO_new(BIO_s_mem()) : NULL;
}

bool tls_read(Tls *tls, char *out, size_t room, size_t *length, const char **reason) {
    *length = 0;
    if (SSL_read_ex(tls, out, room, length) == 1) return true;
    int error = SSL_get_error(tls, 0);
    if (error == SSL_ERROR_WANT_READ) {
        BIO *smaller = smaller_bio(SSL_get_rbio(tls));
        if (smaller != NULL) SSL_set0_rbio(tls, smaller);
        return true;
    }
    long verdict = SSL_get_verify_result(tls);
    *reason = last_reason();
    if (error == SSL_ERROR_ZERO_RETURN) *reason = "the other side closed the connection";
    if (verdict != X509_V_OK) *reason = X509_verify_cert_error_string(verdict);
    return false;
}

bool tls_is_established(const Tls *tls) { return SSL_is_init_finished(tls); }

bool tls_write(Tls *tls, Bytes plain) {
    ASSERT(tls_is_established(tls));
    size_t written;
    if (SSL_write_ex(tls, plain.data, plain.length, &written) == 1) return true;
    ERR_clear_error();
    return false;
}

void tls_shutdown(Tls *tls) {
    if (tls_is_established(tls)) SSL_shutdown(tls);
    ERR_clear_error();
}

Bytes tls_output(Tls *tls) {
    char *data = NULL;
    long length = BIO_get_mem_data(SSL_get_wbio(tls), &data);
    return (Bytes){data, (size_t)length};
}

void tls_clear_output(Tls *tls) {
    (void)BIO_reset(SSL_get_wbio(tls));
    BIO *smaller = tls_is_established(tls) ? smaller_bio(SSL_get_wbio(tls)) : NULL;
    if (smaller != NULL) SSL_set0_wbio(tls, smaller);
}
