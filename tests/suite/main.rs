//! All tests of the public library and the command, in one binary so that they link once.

#[path = "../support/mod.rs"]
mod support;

mod batch;
mod blame;
#[cfg(feature = "cli")]
mod command;
mod comparison;
mod conformance;
mod counting;
mod damage;
#[cfg(feature = "cli")]
mod diagnose_command;
mod diagnosis;
mod exact;
mod explanations;
#[cfg(feature = "cli")]
mod exports;
#[cfg(all(target_os = "linux", feature = "cli"))]
mod files;
#[cfg(feature = "cli")]
mod fleet;
#[cfg(feature = "cli")]
mod formats;
#[cfg(feature = "cli")]
mod gate;
#[cfg(all(unix, feature = "cli"))]
mod go_test;
mod hangs;
mod labels;
mod libraries;
mod limits;
#[cfg(feature = "cli")]
mod live;
#[cfg(all(unix, feature = "cli"))]
mod live_go;
#[cfg(feature = "cli")]
mod manual;
mod naming;
#[cfg(all(unix, feature = "cli"))]
mod outputs;
mod overlap;
#[cfg(feature = "cli")]
mod page;
mod pieces;
mod planted;
mod properties;
mod proto;
#[cfg(all(unix, feature = "cli"))]
mod reach;
mod records;
mod requests;
mod runtime;
#[cfg(feature = "cli")]
mod shell;
#[cfg(all(target_os = "linux", feature = "cli"))]
mod signals;
mod sources;
mod strays;
#[cfg(all(unix, feature = "cli"))]
mod watch;
mod work;
mod wrapped;
