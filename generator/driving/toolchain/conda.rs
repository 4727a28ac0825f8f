//! Solves and unpacks conda-forge packages with rattler.

use crate::base::progress;
use crate::shims::spec::Package;
use rattler::install::{IndicatifReporter, Installer};
use rattler::package_cache::PackageCache;
use rattler_conda_types::package::DistArchiveIdentifier;
use rattler_conda_types::{
    Channel, ChannelConfig, MatchSpec, PackageRecord, ParseStrictness, RepoDataRecord, Subdir, VersionWithSource,
};
use rattler_digest::{Sha256, parse_digest_from_hex};
use rattler_repodata_gateway::{Gateway, RepoData};
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};
use std::path::Path;
use std::time::{Duration, Instant};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// How many packages are asked for their size at once, and how long all the answers may take.
const SIZE_REQUESTS: usize = 16;
const SIZE_TIME_LIMIT: Duration = Duration::from_secs(20);

pub fn platform() -> Subdir {
    Subdir::current().unwrap_or(Subdir::NoArch)
}

fn parse_channel(name: &str) -> Fallible<Channel> {
    Ok(Channel::from_str(name, &ChannelConfig::default_with_root_dir(std::env::current_dir()?))?)
}

/// The runtime on which rattler downloads. It polls every task on the thread that blocks on it.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // It fails only if an earlier call installed the provider.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, and these downloads are public")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// The parsed specs, and the packages that meet them or that those depend on.
fn query(channel: &str, specs: &[String], downloads: &Path) -> Fallible<(Vec<MatchSpec>, Vec<RepoData>)> {
    let specs: Vec<MatchSpec> =
        specs.iter().map(|spec| MatchSpec::from_str(spec, ParseStrictness::Lenient)).collect::<Result<_, _>>()?;
    let runtime = runtime()?;
    let gateway = Gateway::builder().with_cache_dir(downloads.join("index")).finish();
    let query = gateway.query([parse_channel(channel)?], [platform(), Subdir::NoArch], specs.clone()).recursive(true);
    // Unlike `execute`, this returns a boxed future, so rattler's download code is not compiled into this crate again.
    Ok((specs, runtime.block_on(query.into_future())?.iter().cloned().collect()))
}

pub fn offers(channel: &str, specs: &[String], downloads: &Path) -> Fallible<bool> {
    Ok(query(channel, specs, downloads)?.1.iter().any(|found| !found.is_empty()))
}

/// The newest packages that meet `specs`, with all that they depend on.
pub fn solve(channel: &str, specs: &[String], downloads: &Path) -> Fallible<Vec<Package>> {
    let (specs, available) = query(channel, specs, downloads)?;
    let system = VirtualPackage::detect(&VirtualPackageOverrides::default(), None)?;
    let task = SolverTask {
        specs,
        virtual_packages: system.into_iter().map(Into::into).collect(),
        ..available.iter().map(|channel| channel.iter()).collect()
    };
    let mut packages = Vec::new();
    for record in resolvo::Solver.solve(task)?.records {
        let sha256 = record.package_record.sha256.ok_or_else(|| format!("{} has no checksum", record.identifier))?;
        packages.push(Package {
            file: format!("{}/{}", record.package_record.subdir, record.identifier),
            sha256: sha256.iter().map(|byte| format!("{byte:02x}")).collect(),
        });
    }
    packages.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(packages)
}

/// The size of each package's file. Asking for the files' headers spares reading the channel's index, which is large.
pub fn sizes(channel: &str, packages: &[Package]) -> Fallible<Vec<Option<u64>>> {
    let (channel, runtime) = (parse_channel(channel)?, runtime()?);
    let client = reqwest::Client::builder().user_agent("ptxshim").build()?;
    let deadline = Instant::now() + SIZE_TIME_LIMIT;
    let mut sizes = Vec::new();
    for batch in packages.chunks(SIZE_REQUESTS) {
        let mut requests = Vec::new();
        for package in batch {
            let url = record(package, &channel)?.url;
            let request = client.head(url.clone()).timeout(deadline.saturating_duration_since(Instant::now()));
            requests.push(runtime.spawn(async move {
                if url.scheme() == "file" {
                    return Some(url.to_file_path().ok()?.metadata().ok()?.len());
                }
                let response = request.send().await.ok()?.error_for_status().ok()?;
                response.headers().get(reqwest::header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
            }));
        }
        for request in requests {
            sizes.push(runtime.block_on(request)?);
        }
    }
    Ok(sizes)
}

/// Unpacks into `staging`, with the paths inside the files set for `prefix`, where the folder will move.
pub fn unpack(channel: &str, packages: &[Package], staging: &Path, prefix: &Path, cache: &Path) -> Fallible<()> {
    let channel = parse_channel(channel)?;
    let records: Vec<RepoDataRecord> =
        packages.iter().map(|package| record(package, &channel)).collect::<Fallible<_>>()?;
    let reporter =
        IndicatifReporter::builder().with_multi_progress(progress::BARS.clone()).clear_when_done(true).finish();
    let installer = Installer::new()
        .with_package_cache(PackageCache::new(cache))
        .with_alternative_target_prefix(prefix)
        .with_execute_link_scripts(false)
        .with_reporter(reporter);
    // rattler links files on the rayon pool that it is polled in. That must be a pool of its own, since every thread of
    // the caller's may be waiting for this install. One of its threads only polls.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() + 1).build()?;
    let runtime = runtime()?;
    let install = || pool.install(|| runtime.block_on(installer.install(staging, records)).map(drop));
    // A thread of a pool would take on other work while it waits, which may need the installer too.
    std::thread::scope(|scope| scope.spawn(install).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(())
}

/// Makes rattler's record from a pin, which is all that it needs to fetch and check a package, so no index is read.
fn record(package: &Package, channel: &Channel) -> Fallible<RepoDataRecord> {
    let malformed = || format!("the lock's entry for `{}` is malformed", package.file);
    let (subdir, file) =
        package.file.split_once('/').filter(|(_, file)| !file.contains(['/', ':'])).ok_or_else(malformed)?;
    let identifier = DistArchiveIdentifier::try_from_filename(file).ok_or_else(malformed)?;
    let parts = &identifier.identifier;
    let mut package_record = PackageRecord::new(
        parts.name.parse()?,
        parts.version.parse::<VersionWithSource>()?,
        parts.build_string.parse()?,
    );
    package_record.subdir = subdir.to_owned();
    package_record.sha256 = Some(parse_digest_from_hex::<Sha256>(&package.sha256).ok_or_else(malformed)?);
    Ok(RepoDataRecord {
        package_record,
        url: channel.platform_url(subdir.parse()?).join(file)?,
        identifier,
        channel: None,
    })
}
