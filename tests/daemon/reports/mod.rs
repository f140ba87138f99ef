//! The reports and the web page.
