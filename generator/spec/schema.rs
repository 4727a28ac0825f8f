//! JSON schemas of the files that users write, derived from the types that read them.

use super::behaviour::{RawTest, RawTests};
use super::matrix_file::{RawMatrix, RawTool, Scalar};
use super::source::Spanned;
use super::{revert_file, shim_file};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use std::borrow::Cow;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FileKind {
    /// matrix.toml
    Matrix,
    /// A file in shims/
    Shims,
    /// A file in shims/reverts/
    Reverts,
}

impl FileKind {
    /// In draft 7, which the editors' TOML plug-ins read.
    pub fn schema(self) -> Schema {
        let generator = SchemaSettings::draft07().into_generator();
        match self {
            Self::Matrix => generator.into_root_schema_for::<RawMatrix>(),
            Self::Shims => generator.into_root_schema_for::<shim_file::RawFile>(),
            Self::Reverts => generator.into_root_schema_for::<revert_file::RawFile>(),
        }
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("Spanned<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"] })
    }
}

impl JsonSchema for RawTool {
    fn schema_name() -> Cow<'static, str> {
        "Tool".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let path = json_schema!({
            "type": "object",
            "properties": { "path": { "type": "string" } },
            "required": ["path"],
            "additionalProperties": false,
        });
        json_schema!({ "anyOf": [generator.subschema_for::<Scalar>(), path] })
    }
}

impl JsonSchema for RawTests {
    fn schema_name() -> Cow<'static, str> {
        "Tests".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<RawTest>(), generator.subschema_for::<Vec<RawTest>>()] })
    }
}
