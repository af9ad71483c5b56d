//! What must hold of any bytes at all. The fuzz targets and the cut-and-flip test share it.

use trace2pprof::{Format, Input, Label, Options, Output, Profile, ProfileType};

/// Converts by the parallel path and by the sequential one, which must not panic and,
/// if they find no damage, must cover the same time. Blame must keep the number of waits.
/// Returns the `sync` profile.
pub fn check(bytes: &[u8]) -> trace2pprof::Result<Profile> {
    let options = Options::new().types(ProfileType::GO).all_waits(bytes.len().is_multiple_of(2));
    let plain = options.convert_all(Input::bytes(bytes));
    let blamed = options.clone().types(ProfileType::GO[..3].iter().copied()).blame(true);
    if let (Ok(plain), Ok(blamed)) = (&plain, blamed.convert_all(Input::bytes(bytes)))
        && plain[0].warnings().next().is_none()
    {
        assert_eq!(plain[0].total().count(), blamed[0].total().count());
    }
    let types = ProfileType::GO.into_iter().chain([ProfileType::Wall]);
    let options = options.types(types).labels([Label::Goroutine, Label::Task, Label::Region]);
    let rich = options.blame(true).statistics(true).convert_all(Input::reader(bytes));
    match (&plain, &rich) {
        (Ok(plain), Ok(rich)) => {
            for profile in rich {
                Output::new(Format::Text).write(profile, std::io::sink()).unwrap();
            }
            if plain[0].warnings().chain(rich[0].warnings()).next().is_none() {
                assert_eq!(plain[0].duration(), rich[0].duration());
            }
        }
        (Err(error), _) | (_, Err(error)) => {
            assert!(!error.to_string().chars().any(char::is_control))
        }
    }
    plain.map(|mut profiles| profiles.remove(0))
}
