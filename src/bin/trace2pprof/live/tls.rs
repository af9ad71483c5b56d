//! Whom to trust over HTTPS, and the certificate to show.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::self_signed::SelfSigned;
use crate::args::Args;

#[derive(Clone)]
pub struct Tls {
    pub config: TlsConfig,
    pub self_signed: SelfSigned,
}

impl Tls {
    /// If it `is_insecure`, any server is trusted.
    pub fn new(args: &Args, is_insecure: bool) -> Result<Self, String> {
        #[allow(deprecated, reason = "the other provider adds minutes to the build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let trusted = match &args.cacert {
            Some(path) => certificates("--cacert", path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut identity = None;
        let mut client_cert = None;
        if let Some(path) = &args.cert {
            let chain = certificates("--cert", path)?;
            let path = args.key.as_ref().unwrap_or(path);
            let pem = read("--key", path)?;
            let no_key = format!("{path:?} has no PEM key without a password; name one with --key");
            let key = PrivateKey::from_pem(&pem).map_err(|_| no_key.clone())?;
            client_cert = Some(ClientCert::new_with_certs(&for_ureq(&chain), key));
            identity = Some((chain, PrivateKeyDer::from_pem_slice(&pem).map_err(|_| no_key)?));
        }
        let config = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider.clone())
            .root_certs(RootCerts::new_with_certs(&for_ureq(&trusted)))
            .client_cert(client_cert)
            .disable_verification(is_insecure)
            .build();
        // This also tries the key, on which ureq would panic if it did not fit.
        let self_signed = SelfSigned::new(provider, trusted, identity)
            .map_err(|error| format!("--cert and --key do not go together: {error}"))?;
        Ok(Self { config, self_signed })
    }
}

/// What to do about a handshake that failed.
pub fn advice(error: &rustls::Error) -> &'static str {
    use rustls::{CertificateError, Error};
    match error {
        Error::InvalidMessage(_) => "if that port is not for HTTPS, use http://",
        Error::InvalidCertificate(
            CertificateError::UnknownIssuer
            | CertificateError::BadSignature
            | CertificateError::Other(_),
        ) => {
            "to trust a certificate of your own, name its file in --cacert or SSL_CERT_FILE, \
             or check none with https+insecure://"
        }
        Error::InvalidCertificate(_) => "to check no certificate, use https+insecure://",
        _ => {
            "if the server asks for a client certificate, give one that it trusts with --cert and --key"
        }
    }
}

fn read(option: &str, path: &Path) -> Result<Vec<u8>, String> {
    let text = std::fs::read_to_string(path);
    let text = text.map_err(|error| format!("{option}: cannot read {path:?} as PEM: {error}"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(option, path)?).collect();
    let all = all.ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| format!("{option}: {path:?} has no PEM certificate"))
}

fn for_ureq(certificates: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}
