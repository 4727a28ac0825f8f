//! The embedded Handlebars templates.

use crate::base::embedded;
use handlebars::Handlebars;
use serde::Serialize;
use std::sync::OnceLock;

/// Each template is compiled on first use, since a command needs few of them.
static COMPILED: [OnceLock<Handlebars>; embedded::TEMPLATES.len()] =
    [const { OnceLock::new() }; embedded::TEMPLATES.len()];

/// Renders `templates/NAME.hbs` in strict mode. Nothing is escaped: the caller knows the output's language.
pub fn render(name: &str, data: &impl Serialize) -> String {
    let position = embedded::TEMPLATES.iter().position(|(path, _)| path.strip_suffix(".hbs") == Some(name));
    let position = position.unwrap_or_else(|| panic!("templates/{name}.hbs is not embedded"));
    let registry = COMPILED[position].get_or_init(|| {
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.register_escape_fn(handlebars::no_escape);
        let registered = registry.register_template_string(name, embedded::TEMPLATES[position].1);
        registered.unwrap_or_else(|error| panic!("templates/{name}.hbs: {error}"));
        registry
    });
    registry.render(name, data).unwrap_or_else(|error| panic!("templates/{name}.hbs: {error}"))
}
