//! A shim's behaviour tests. They are expanded on demand, since only `run` reads them.

use super::expansion::{Bindings, Selectors};
use super::guard::RawGuard;
use super::signature::{parse_params, parse_results};
use super::source::{Diagnostic, Location, Source, Spanned, Strings};
use super::{Effects, Guard, Param, Registry, SanitizerTool, Type};
use crate::languages::{Geometry, Space};
use indexmap::IndexMap;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

const MOST_THREADS_IN_BLOCK: u64 = 1024;
const MOST_THREADS: u64 = 1 << 20;
const DEFAULT_REPEAT: u16 = 64;

type Text = Spanned<String>;

pub struct BehaviourTest {
    /// The test's position in the shim's list, counted from 1.
    pub number: usize,
    pub when: Guard,
    pub rows: Vec<(String, Location)>,
    pub define: Vec<String>,
    pub active: Option<String>,
    pub geometry: Geometry,
    /// Whether the test names a grid, in which case each row gets a launch of its own.
    pub has_grid: bool,
    pub unordered: bool,
    pub repeat: usize,
    pub ulps: Option<u32>,
    pub absolute: Option<String>,
    pub relative: Option<String>,
    /// The address space that generic pointers point into.
    pub generic: Space,
    pub traps: bool,
    pub skip: Option<String>,
    /// The sanitizer tools that report this test wrongly, each with the reason.
    pub skip_under: Vec<(SanitizerTool, String)>,
    /// Why a GPU cannot run the test, which the PTX machine still runs.
    pub machine_only: Option<String>,
    /// The pointers that lead to tensor maps, by name.
    pub tensor_maps: Vec<(String, StatedMap)>,
    pub driver: Option<String>,
    /// The parameters of the test's driver.
    pub params: Vec<Param>,
    pub results: Vec<Type>,
    pub returns_array: bool,
    pub location: Location,
}

/// A test's tensor map. Each list holds integers that are separated by commas, for the innermost axis first.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "TensorMap"))]
#[serde(deny_unknown_fields)]
pub struct StatedMap {
    /// The pointer whose list is the tensor.
    pub of: String,
    pub shape: String,
    /// The box's size along each axis, or in im2col mode the numbers of channels and of pixels.
    #[serde(rename = "box")]
    pub box_shape: String,
    /// The step along each axis, which is 1 unless stated.
    pub steps: Option<String>,
    /// The bounding box's lower and upper corner along each axis of an image. They make it a map for im2col mode.
    pub corners: Option<String>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Test"))]
#[serde(deny_unknown_fields)]
pub(super) struct RawTest {
    #[serde(default)]
    when: RawGuard,
    /// The test's rows, each written `ARGUMENTS -> RESULTS`.
    #[serde(default)]
    rows: Vec<Text>,
    /// Abbreviations for the rows.
    #[serde(default)]
    define: Vec<Text>,
    /// Only threads where this is not 0 make the call.
    active: Option<Text>,
    threads: Option<Extent>,
    blocks: Option<Extent>,
    cluster: Option<Extent>,
    #[serde(default)]
    dynamic_shared: u32,
    /// Whether the threads may get the results in any order.
    #[serde(default)]
    unordered: bool,
    repeat: Option<std::num::NonZeroU16>,
    ulps: Option<u32>,
    absolute: Option<Bound>,
    relative: Option<Bound>,
    /// The address space that generic pointers point into.
    generic: Option<Space>,
    #[serde(default)]
    traps: bool,
    /// Why the shim cannot be executed.
    skip: Option<String>,
    #[serde(default)]
    skip_under: IndexMap<SanitizerTool, String>,
    /// Why a GPU cannot run the test, which the PTX machine still runs.
    machine_only: Option<String>,
    /// The pointers that lead to tensor maps, by name.
    #[serde(default)]
    tensor_map: IndexMap<String, StatedMap>,
    driver: Option<Text>,
    #[serde(default)]
    params: Vec<Text>,
    returns: Option<Spanned<Strings>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a count, or three counts such as [4, 3, 2]")]
enum Extent {
    Count(u32),
    Axes([u32; 3]),
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a number, or an expression in quotes")]
enum Bound {
    Number(f64),
    Expression(String),
}

/// The value of the key `test`, which is one table or an array of them.
#[derive(Debug, Default)]
pub struct RawTests(Arc<[RawTest]>);

// An untagged enum would lose the spans and the names of unknown keys.
impl<'de> Deserialize<'de> for RawTests {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for RawTests {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a test's table, or an array of them")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        RawTest::deserialize(MapAccessDeserializer::new(map)).map(|test| Self([test].into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, tests: A) -> Result<Self, A::Error> {
        Deserialize::deserialize(SeqAccessDeserializer::new(tests)).map(Self)
    }
}

/// One variant's tests, not yet expanded.
#[derive(Clone, Debug)]
pub struct Tests {
    raw: Arc<[RawTest]>,
    source: Arc<Source>,
    hosts: Registry,
    selectors: Arc<Selectors>,
    bindings: Bindings,
    space: Space,
    effects: Effects,
    location: Location,
}

// Editing a test must not invalidate the shim's cached cells.
impl Hash for Tests {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Geometry {
    fn check(&self) -> Result<(), String> {
        let size = |axes: [u32; 3]| axes.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let divides =
            |cluster: [u32; 3]| self.blocks.iter().zip(cluster).all(|(grid, side)| grid.checked_rem(side) == Some(0));
        if !(1..=MOST_THREADS_IN_BLOCK).contains(&size(self.threads)) {
            Err(format!("a block has 1 to {MOST_THREADS_IN_BLOCK} threads"))
        } else if !(1..=MOST_THREADS).contains(&size(self.blocks).saturating_mul(size(self.threads))) {
            Err(format!("a test's grid has 1 to {MOST_THREADS} threads"))
        } else if !self.cluster.is_none_or(divides) {
            Err("`blocks` must be a multiple of `cluster` along each axis".into())
        } else {
            Ok(())
        }
    }
}

impl Extent {
    fn axes(self) -> [u32; 3] {
        match self {
            Self::Count(count) => [count, 1, 1],
            Self::Axes(axes) => axes,
        }
    }
}

impl RawTests {
    /// Binds the tests to one variant. `location` is where the shim is defined.
    pub fn of_variant(
        &self,
        location: Location,
        hosts: Registry,
        selectors: Arc<Selectors>,
        bindings: &Bindings,
        space: Space,
        effects: Effects,
    ) -> Tests {
        Tests {
            raw: self.0.clone(),
            source: location.source(),
            hosts,
            selectors,
            bindings: bindings.clone(),
            space,
            effects,
            location,
        }
    }

    /// Binds tests that belong to no shim.
    pub fn alone(&self, location: Location, hosts: Registry) -> Tests {
        self.of_variant(location, hosts, Arc::default(), &Bindings::default(), Space::Global, Effects::default())
    }
}

impl Tests {
    /// Expands the tests whose `when` selects this variant.
    pub fn expand(&self) -> Result<Vec<BehaviourTest>, Diagnostic> {
        let mut tests = Vec::new();
        for (index, raw) in self.raw.iter().enumerate() {
            if self.selectors.select(&self.source, &raw.when, &self.bindings)? {
                tests.push(self.test(raw, index + 1)?);
            }
        }
        Ok(tests)
    }

    fn text(&self, text: &Text) -> Result<String, Diagnostic> {
        self.bindings.expand(text.get_ref()).map_err(|why| self.source.locate(text).error(why))
    }

    fn test(&self, raw: &RawTest, number: usize) -> Result<BehaviourTest, Diagnostic> {
        let Self { source, bindings, space, .. } = self;
        let location =
            raw.driver.iter().chain(&raw.rows).next().map_or(self.location.clone(), |text| source.locate(text));
        if raw.rows.is_empty() && raw.skip.is_none() {
            return Err(location.error("a test needs `rows`, or `skip` with the reason why it has none"));
        }
        if raw.traps && raw.rows.len() > 1 {
            return Err(location.error("one row's trap would pass the others too; give each a test of its own"));
        }
        let geometry = Geometry {
            threads: raw.threads.map_or([if self.effects.convergent { 32 } else { 1 }, 1, 1], Extent::axes),
            blocks: raw.blocks.or(raw.cluster).map_or([1; 3], Extent::axes),
            cluster: raw.cluster.map(Extent::axes),
            dynamic_shared: raw.dynamic_shared,
        };
        geometry.check().map_err(|why| location.error(why))?;
        let optional = |text: &Option<Text>| text.as_ref().map(|text| self.text(text)).transpose();
        let bound = |bound: &Option<Bound>| match bound {
            None => Ok(None),
            Some(Bound::Number(number)) => Ok(Some(format!("{number:?}"))),
            Some(Bound::Expression(text)) => bindings.expand(text).map(Some).map_err(|why| location.error(why)),
        };
        let (results, returns_array) = parse_results(source, raw.returns.as_ref(), *space, bindings)?;
        let tensor_map = |(name, map): (&String, &StatedMap)| {
            let mut map = map.clone();
            for list in [&mut map.shape, &mut map.box_shape].into_iter().chain(&mut map.steps).chain(&mut map.corners) {
                *list = bindings.expand(list).map_err(|why| location.error(why))?;
            }
            Ok((name.clone(), map))
        };
        Ok(BehaviourTest {
            number,
            when: Guard::parse(source, &raw.when, self.hosts, &self.selectors.names(), |text| bindings.expand(text))?,
            rows: raw.rows.iter().map(|row| Ok((self.text(row)?, source.locate(row)))).collect::<Result<_, _>>()?,
            define: raw.define.iter().map(|text| self.text(text)).collect::<Result<_, _>>()?,
            active: optional(&raw.active)?,
            geometry,
            has_grid: raw.blocks.or(raw.cluster).is_some(),
            unordered: raw.unordered,
            repeat: raw.repeat.map_or(DEFAULT_REPEAT, Into::into).into(),
            ulps: raw.ulps,
            absolute: bound(&raw.absolute)?,
            relative: bound(&raw.relative)?,
            generic: raw.generic.filter(|space| *space != Space::Generic).unwrap_or(Space::Global),
            traps: raw.traps,
            skip: raw.skip.as_deref().map(|reason| bindings.expand_prose(reason)),
            skip_under: raw.skip_under.clone().into_iter().collect(),
            machine_only: raw.machine_only.as_deref().map(|reason| bindings.expand_prose(reason)),
            tensor_maps: raw.tensor_map.iter().map(tensor_map).collect::<Result<_, Diagnostic>>()?,
            driver: optional(&raw.driver)?,
            params: parse_params(source, &raw.params, *space, bindings)?,
            results,
            returns_array,
            location,
        })
    }
}
