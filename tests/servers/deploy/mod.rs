//! What `deploy/` and `docker/` ship, against the programs that read it.

mod compose;
mod kubernetes;
mod terraform;
