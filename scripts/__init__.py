"""Steps of the workflows in project.yml. They are not part of the installed package."""
