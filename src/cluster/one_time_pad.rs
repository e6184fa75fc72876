//! Encrypts what a worker needs and neither the remote nor the Temporal server may read.
//!
//! The key is random, as long as the message, and used once. The ciphertext goes through the remote and the key through
//! Temporal, so each alone tells only the message's length.

use std::io;

pub struct Encrypted {
    pub ciphertext: Vec<u8>,
    pub key: Vec<u8>,
}

pub fn encrypt(message: &[u8]) -> io::Result<Encrypted> {
    let mut key = vec![0; message.len()];
    getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(Encrypted { ciphertext: xor(message, &key), key })
}

pub fn decrypt(ciphertext: &[u8], key: &[u8]) -> Vec<u8> {
    xor(ciphertext, key)
}

fn xor(left: &[u8], right: &[u8]) -> Vec<u8> {
    left.iter().zip(right).map(|(left, right)| left ^ right).collect()
}
